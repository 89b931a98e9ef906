// Package ondemand lets a client-go program run on any subset of its CRDs, and installs a CRD when
// the program first creates an object of its kind. It does not link controller-runtime; a program
// that has a manager gets all this from package ctrlinstall.
//
// It runs nothing in the background, so it neither upgrades nor repairs: call [crdset.Install] at
// the program's start, which also upgrades the CRDs that came on demand earlier.
package ondemand

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/demand"
	"github.com/crdset/go-crdset/crdset/internal/notice"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/internal/crd/kindref"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// Tolerate is [discovery.Tolerate] for every kind of the set's catalog. When a client of the config
// that it returns creates or applies an object of an absent kind, the kind's closure is installed
// first, with the set's overrides and these options of [crdset.Install]. An Event says so.
//
// A kind that the set's selection excludes never comes. Nor does one come for a dry run, or after
// this process has seen it deleted. The write then fails with an error that says why.
//
// It makes no request, and does not change config.
func Tolerate(config *rest.Config, set *catalog.Set, opts ...crdset.Option) (*rest.Config, error) {
	if config == nil || set == nil {
		return nil, fmt.Errorf("%w: the config and the set must not be nil", crdset.ErrUsage)
	}
	cat := set.Catalog()
	if cat.Name() == "" {
		return nil, fmt.Errorf("%w: the catalog has no name to own its CRDs by; set `name` in catalog.yaml, or use catalog.WithName", crdset.ErrUsage)
	}
	if given, err := run.Collect(run.Install, opts); err != nil {
		return nil, err
	} else if given.DryRun {
		return nil, fmt.Errorf("%w: a dry run would bring no kind; use discovery.Tolerate to install nothing", crdset.ErrUsage)
	}
	tolerant, err := discovery.Tolerate(config)
	if err != nil {
		return nil, err
	}
	clients := gateseam.ClientsOf(tolerant)
	bare := clients.BareConfig()
	bare.QPS, bare.RateLimiter = -1, nil // these requests are few, and a write is waiting for them
	metadataClient, metadataErr := metadata.NewForConfig(bare)
	eventClient, eventErr := eventsv1.NewForConfig(bare)
	if err := errors.Join(metadataErr, eventErr); err != nil {
		return nil, err
	}
	notices := notice.NewReporter(klog.Background().WithName("ondemand").WithValues("catalog", cat.Name()), eventClient, cat.Name())
	p := &program{config: bare, set: set, opts: append(slices.Clone(opts), crdset.WithSelectedOnly(), crdset.WithPartialInstall())}
	demand.Serve(clients, cat, p, metadataClient.Resource(demand.CRDResource), notices)
	return tolerant, nil
}

// program is a client-go program as package demand sees it.
type program struct {
	config *rest.Config
	set    *catalog.Set
	opts   []crdset.Option
	// installed has the names of the CRDs that an install found ready.
	installed sync.Map
}

func (p *program) Selection() (*catalog.Set, error) { return p.set, nil }

func (p *program) WasInstalled(name string) bool {
	_, found := p.installed.Load(name)
	return found
}

// MayReturn is false even for a selected CRD, since nothing here prunes or repairs.
func (p *program) MayReturn(string) bool { return false }

func (p *program) Install(ctx context.Context, names []string, kind schema.GroupVersionKind) (*crdset.Report, error) {
	overrides := p.set.Selection().Overrides
	if overrides.Versions == catalog.NewestVersions {
		overrides.KeepVersions = append(overrides.KeepVersions, kindref.Format(kind))
	}
	set, err := p.set.Catalog().Exact(names, overrides)
	if err != nil {
		return &crdset.Report{}, err
	}
	report, err := crdset.Install(ctx, p.config, set, p.opts...)
	for _, result := range report.CRDs {
		if result.Ready {
			p.installed.Store(result.Name, true)
		}
	}
	return report, err
}
