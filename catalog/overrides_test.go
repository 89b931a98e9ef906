package catalog_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
)

const injectCA = "cert-manager.io/inject-ca-from"

func newCA(t *testing.T) []byte {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	check(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func withWebhook(caBundle string) string {
	return edit(widget, "spec:\n", "  annotations: {"+injectCA+": system/cert}\nspec:\n  conversion: {strategy: Webhook, webhook: "+
		"{conversionReviewVersions: [v1], clientConfig: {caBundle: '"+caBundle+"', service: {namespace: system, name: webhook}}}}\n")
}

func TestOverridesChangeTheDigestOnlyOfTheCRDsThatTheyChange(t *testing.T) {
	type object = apiextensionsv1.CustomResourceDefinition
	config := func(o *object) *apiextensionsv1.WebhookClientConfig { return o.Spec.Conversion.Webhook.ClientConfig }
	const hook = "https://127.0.0.1:9443/convert"
	ca := newCA(t)
	cat := load(t, files{"a.yaml": withWebhook("Cg==") + crd("net.io", "Network")})
	read := func(o catalog.Overrides, name string) (out *object, digest string) {
		set := resolve(t, cat, catalog.Selection{Overrides: o})
		check(t, json.Unmarshal([]byte(sent(t, set, name)), &out))
		return out, manifestOf(t, set, name).Digest()
	}
	for _, tc := range []struct {
		name      string
		overrides catalog.Overrides
		change    func(*object)
		everyCRD  bool
	}{
		{"namespace", catalog.Overrides{WebhookService: catalog.Service{Namespace: "ops"}}, func(o *object) { config(o).Service.Namespace = "ops" }, false},
		{"name", catalog.Overrides{WebhookService: catalog.Service{Name: "other"}}, func(o *object) { config(o).Service.Name = "other" }, false},
		{"port", catalog.Overrides{WebhookService: catalog.Service{Port: 8443}}, func(o *object) { config(o).Service.Port = ptr.To(int32(8443)) }, false},
		{"URL", catalog.Overrides{WebhookURL: hook}, func(o *object) { config(o).URL, config(o).Service = ptr.To(hook), nil }, false},
		{"injection", catalog.Overrides{InjectCAFrom: "ops/cert"}, func(o *object) { o.Annotations[injectCA] = "ops/cert" }, false},
		{"CA", catalog.Overrides{CABundle: ca}, func(o *object) { config(o).CABundle = ca }, false},
		{"labels", catalog.Overrides{Labels: map[string]string{"a": ""}}, func(o *object) { o.Labels = map[string]string{"a": ""} }, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for name, changes := range map[string]bool{"widgets.example.com": true, network: tc.everyCRD} {
				want, before := read(catalog.Overrides{}, name)
				if changes {
					tc.change(want)
				}
				got, after := read(tc.overrides, name)
				equal(t, name, want, got)
				equal(t, name+" has a new digest", changes, before != after)
			}
		})
	}
}

func TestAFilesCABundleIsNeverSent(t *testing.T) {
	want := digests(t, load(t, files{"a.yaml": edit(withWebhook(""), "caBundle: '', ", "")}))
	for bundle, notes := range map[string][]string{
		"Cg==": nil,
		base64.StdEncoding.EncodeToString(newCA(t)): {
			"warning skipped: a.yaml:1: the caBundle of widgets.example.com is left out; have it injected, or give it as an override, as --ca-file does"},
	} {
		cat := load(t, files{"a.yaml": withWebhook(bundle)})
		equal(t, "digests", want, digests(t, cat))
		equal(t, "notes", notes, lines(cat.Notes()))
	}
	_, err := catalog.Load(files{"a.yaml": withWebhook("${CA_BUNDLE}")}.fs())
	equal(t, "error", "a.yaml:7: caBundle is not base64; remove it, since crdset never sends a file's CA bundle", message(err))
}

func TestFaultyOverridesAreRefused(t *testing.T) {
	cat, half := load(t, cloud("")), strings.Repeat("x", 128<<10)
	for want, o := range map[string]catalog.Overrides{
		`overrides.webhookService.namespace is "Ops"; use lower-case`: {WebhookService: catalog.Service{Namespace: "Ops"}},
		`overrides.webhookService.name is "a.b"; use lower-case`:      {WebhookService: catalog.Service{Name: "a.b"}},
		"overrides.webhookService.port is -1; use 1 to 65535":         {WebhookService: catalog.Service{Port: -1}},
		`overrides.webhookURL is "http://a"; use an https URL`:        {WebhookURL: "http://a"},
		"overrides.webhookURL and webhookService are both set":        {WebhookURL: "https://a", WebhookService: catalog.Service{Port: 1}},
		`overrides.injectCAFrom is "a/b/c"; write`:                    {InjectCAFrom: "a/b/c"},
		`overrides.clear has "ca"; use webhook, injectCAFrom, labels`: {Clear: []string{"ca"}},
		`overrides.versions is "latest"; use all or newest`:           {Versions: "latest"},
		`overrides.keepVersions: "sql.io/v2" is no version`:           {KeepVersions: []string{"sql.io/v2"}},
		"overrides.CABundle holds no certificate":                     {CABundle: []byte("Cg==")},
		`overrides.labels: Invalid value: "a b"`:                      {Labels: map[string]string{"team": "a b"}},
		`overrides.annotations cannot set "crdset.io/digest"`:         {Annotations: map[string]string{"crdset.io/digest": ""}},
		"overrides.annotations size 262146 is larger than limit":      {Annotations: map[string]string{"a": half, "b": half}},
	} {
		if _, err := cat.Resolve(catalog.Selection{Overrides: o}); !strings.HasPrefix(message(err), want) {
			t.Errorf("got %v, want %s…", err, want)
		}
	}
}
