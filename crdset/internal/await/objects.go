package await

import (
	"context"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// Judge puts a CRD's live objects to a change, once every server has that revision. One with an
// earlier schema would prune from its answer the very field that is looked for.
func (s *Servers) Judge(ctx context.Context, change *judge.Case, live *kubeapi.CRD) judge.Verdict {
	objects := s.run.Objects(ctx, live)
	if !change.CanBlock() {
		objects = s.run.Objects(s.run.API.Briefly(ctx), live)
	} else if err := s.Reach(ctx, &live.ObjectMeta); err != nil {
		objects = func(string, bool) iter.Seq2[*unstructured.Unstructured, error] {
			return func(yield func(*unstructured.Unstructured, error) bool) { yield(nil, err) }
		}
	}
	verdict := change.Judge(objects)
	if kubeapi.IsConversionFailure(verdict.Cause) {
		verdict.Findings = append(verdict.Findings, report.Findingf(catalog.Blocking, report.CodeNoConversion, "its objects cannot be read until the conversion webhook answers"))
	}
	return verdict
}
