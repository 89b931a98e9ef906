package await

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// Deletion returns once a CRD is gone, or has been created anew. It removes no finalizer:
// one may stand for something outside the cluster that has yet to be cleaned up.
func Deletion(ctx context.Context, r *run.Run, name string) error {
	const held = "it is being deleted, and waits for its objects, which finalizers may hold"
	told := false
	err := r.Poll(ctx, 1, func(idle time.Duration) (left int, err error) {
		live, err := r.API.CRDMetadata(ctx, name)
		if live == nil || live.DeletionTimestamp == nil {
			return 0, err
		}
		if !told && idle > time.Second {
			told = true
			r.Progress.Note(report.EventWaiting, name, held)
		}
		return 1, nil
	})
	if !errors.Is(err, run.ErrTimeout) {
		return err
	}
	why := fmt.Sprintf("%s; see `kubectl get %s -A`", held, name)
	if crd, _ := r.API.CRD(ctx, name); crd != nil { // only to explain the timeout
		if c := apihelpers.FindCRDCondition(crd, apiextensionsv1.Terminating); c != nil {
			why += fmt.Sprintf(" (the server says %s: %s)", c.Reason, c.Message)
		}
	}
	return fmt.Errorf("%w after %s: %s", report.ErrNotReady, r.Options.Limits.Timeout, why)
}
