package ctrlinstall

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

const (
	warmUpTimeout     = 500 * time.Millisecond
	warmUpInterval    = 10 * time.Millisecond
	warmUpConcurrency = 8
)

// warmUp has the server fill the watch cache of each kind that was just created. It does so at the
// first request, and meanwhile turns an informer away with a 429, which costs a controller a second.
// A failure here costs no more than that.
func (r *reconciler) warmUp(ctx context.Context, report *crdset.Report) {
	ctx, cancel := context.WithTimeout(ctx, warmUpTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(warmUpConcurrency)
	for _, result := range report.CRDs {
		crd, _ := r.catalog.CRD(result.Name)
		stored := slices.IndexFunc(crd.Versions, func(v catalog.Version) bool { return v.Storage && v.Served })
		if result.Action != crdset.Create || result.Status != crdset.Done || stored < 0 || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			return wait.PollUntilContextCancel(ctx, warmUpInterval, true, func(ctx context.Context) (bool, error) {
				list := r.rest.Get().AbsPath("/apis", crd.Group, crd.Versions[stored].Name, crd.Names.Plural).Param("resourceVersion", "0")
				return !apierrors.IsTooManyRequests(list.MaxRetries(0).Do(ctx).Error()), nil
			})
		})
	}
	_ = group.Wait() // it can only have run out of time
}
