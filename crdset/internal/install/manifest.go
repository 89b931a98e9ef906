package install

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// mustNotExist guards a create. The server ignores an apply's resourceVersion if the object is
// new, and no object that exists has this one.
const mustNotExist = "1"

// applyManifest sends a CRD that holds for that revision alone or, with nil, only if there is none.
// It is an apply, since resourceNames cannot grant a POST.
func applyManifest(ctx context.Context, api *kubeapi.Client, m definition.Manifest, over *metav1.ObjectMeta, dryRun bool) (*kubeapi.CRD, error) {
	guarded := m.Guarded("", mustNotExist)
	if over != nil {
		guarded = m.Guarded(string(over.UID), over.ResourceVersion)
	}
	data, err := guarded.JSON()
	if err != nil {
		return nil, err
	}
	stored, err := api.ApplyCRD(ctx, m.Definition().Name, data, over == nil, dryRun)
	if kubeapi.IsTooLarge(err) {
		err = fmt.Errorf("at %d KiB it is too large for the server; pack the catalog without descriptions: %w", len(data)>>10, err)
		return nil, report.Wrapping(err, report.CodeTooLarge)
	}
	return stored, err
}
