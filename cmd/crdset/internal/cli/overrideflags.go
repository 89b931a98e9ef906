package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/cert"

	"github.com/crdset/go-crdset/catalog"
)

// overrideFlags fit CRDs to a cluster, in commands that write or compare them.
type overrideFlags struct {
	caFile       singlePath
	webhookURL   string
	clear        []string
	versions     string
	keepVersions []string
}

func (f *overrideFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.caFile, "ca-file", "PEM `FILE` with the CA of the conversion webhooks")
	cmd.Flags().StringVar(&f.webhookURL, "webhook-url", "", "reach the conversion webhooks at this https `URL`")
	cmd.Flags().StringSliceVar(&f.clear, "clear-override", nil, "drop the live `OVERRIDE` of an earlier run: webhook, injectCAFrom, labels or annotations")
	f.addVersions(cmd)
}

// addVersions is for a command that heeds the versions, and no other override.
func (f *overrideFlags) addVersions(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.versions, "versions", "", "`WHICH` versions of each CRD: all, or newest for its storage and newest stable ones (default: all)")
	cmd.Flags().StringSliceVar(&f.keepVersions, "keep-version", nil, "with --versions newest, also keep `GROUP/VERSION[/KIND]`")
}

// applyTo lets the flags win over a selection file's overrides.
func (f *overrideFlags) applyTo(o *catalog.Overrides) error {
	o.Clear, o.KeepVersions = append(o.Clear, f.clear...), append(o.KeepVersions, f.keepVersions...)
	o.Versions = cmp.Or(f.versions, o.Versions)
	if f.webhookURL != "" {
		o.WebhookURL, o.WebhookService = f.webhookURL, catalog.Service{}
	}
	if f.caFile == "" {
		return nil
	}
	bundle, err := readCertificates(string(f.caFile))
	if err != nil {
		return fmt.Errorf("--ca-file: %w", err)
	}
	o.CABundle = bundle
	return nil
}

// readCertificates returns a PEM file's certificates alone. A private key beside them must not
// get into a CRD, and line endings must not make a CRD look changed.
func readCertificates(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give PEM, which starts with -----BEGIN CERTIFICATE-----, and not base64", path, err)
	}
	return cert.EncodeCertificates(certificates...)
}
