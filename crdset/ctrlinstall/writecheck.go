package ctrlinstall

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// writeCheck returns the gate's check of the writes to a held kind. It refuses those of which the
// live CRD would drop a part.
func (vs *verdicts) writeCheck(name string) gateseam.WriteCheck {
	wanted := sync.OnceValues(func() (*apiextensionsv1.CustomResourceDefinition, error) {
		manifest, err := vs.definitions.Manifest(name)
		if err != nil {
			return nil, err
		}
		narrowed := definition.Manifest(manifest)
		return narrowed.WithVersions(narrowed.Omitted()...).Typed()
	})
	return func(ctx context.Context, version, subresource string, object map[string]any) error {
		v, err := vs.await(ctx, name)
		if err != nil || len(v.lacks) == 0 {
			return err
		}
		crd, err := wanted()
		if err != nil {
			return err
		}
		if lost := lostPart(crd, v.lacks, version, subresource, object); lost != "" {
			return fmt.Errorf("the CRD %s is behind this release, and would drop %s; upgrade it", name, lost)
		}
		return nil
	}
}

// await returns the verdict on a CRD. While the reconciler runs, it waits for the first.
func (vs *verdicts) await(ctx context.Context, name string) (verdict, error) {
	for {
		vs.mu.Lock()
		crd, stopped := *vs.crds[name], vs.stopped
		vs.mu.Unlock()
		if !crd.isUnchecked() || stopped == nil {
			return crd.verdict, nil
		}
		select {
		case <-crd.replaced:
		case <-stopped:
			return crd.verdict, nil
		case <-ctx.Done():
			return crd.verdict, fmt.Errorf("waiting for the check of the CRD %s: %w", name, context.Cause(ctx))
		}
	}
}

// lostPart names what a write would lose to a live CRD that lacks these parts of the catalog's.
func lostPart(crd *apiextensionsv1.CustomResourceDefinition, lacks []crdset.Finding, version, subresource string, object map[string]any) string {
	subresources, _ := apihelpers.GetSubresourcesForVersion(crd, version) // an unknown version has no findings
	statusIsApart := subresources != nil && subresources.Status != nil
	var paths []string
	for _, finding := range slices.DeleteFunc(slices.Clone(lacks), func(f crdset.Finding) bool { return f.Version != version }) {
		inStatus := finding.Path == "status" || strings.HasPrefix(finding.Path, "status.")
		switch {
		case finding.Path == "" && subresource != "":
			// The server would answer NotFound, which a reconciler takes to mean that the object is gone.
			return "a write to /" + subresource
		case finding.Path == "", subresource == "scale":
		case !statusIsApart || inStatus == (subresource == "status"):
			paths = append(paths, finding.Path)
		}
	}
	return judge.Loses(crd, version, paths, object)
}
