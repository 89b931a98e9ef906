package ctrlinstall

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// Nobody waits for a migration, so it leaves the server and the webhook room for other work.
const (
	migrationRate        = 50
	migrationConcurrency = 4
)

// call makes one call of package crdset. The author's options take precedence over the defaults,
// and opts over both. The report is never nil.
func (r *reconciler) call(ctx context.Context, which run.Call, set *catalog.Set, opts ...crdset.Option) (*crdset.Report, error) {
	defaults := []crdset.Option{crdset.WithTimeout(requestTimeout), crdset.WithPartialInstall()}
	if which == run.Migrate {
		defaults = append(defaults, crdset.WithRateLimit(migrationRate), crdset.WithConcurrency(migrationConcurrency))
	}
	if r.options.Management == Install {
		name, err := r.identity.get(ctx)
		if err != nil {
			return &crdset.Report{}, err
		}
		defaults = append(defaults, crdset.WithInstallation(name))
	}
	function := map[run.Call]func(context.Context, *rest.Config, *catalog.Set, ...crdset.Option) (*crdset.Report, error){
		run.Install: crdset.Install, run.Verify: crdset.Verify, run.Migrate: crdset.Migrate, run.Prune: crdset.Prune,
	}[which]
	return function(ctx, r.config, set, run.Heeded(which, slices.Concat(defaults, r.options.crdsetOptions(), opts))...)
}

// identity is the name of this installation, which its replicas share and which outlasts them.
type identity struct {
	reviews authenticationclient.SelfSubjectReviewInterface
	// name is nil until it is known.
	name atomic.Pointer[string]
}

func newIdentity(reviews authenticationclient.SelfSubjectReviewInterface, given string) *identity {
	id := &identity{reviews: reviews}
	if given != "" {
		id.name.Store(&given)
	}
	return id
}

// get asks the server for the operator's user name, which in a pod names its service account.
func (id *identity) get(ctx context.Context) (string, error) {
	if name := id.name.Load(); name != nil {
		return *name, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	name := "operator" // for a server that has no such API
	review, err := id.reviews.Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		name = review.Status.UserInfo.Username
	} else if !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("asking for the operator's user name, which Options.Installation can stand in for: %w", err)
	}
	id.name.Store(&name)
	return name, nil
}

func (id *identity) is(name string) bool {
	own := id.name.Load()
	return own != nil && *own == name
}
