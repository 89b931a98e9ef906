// Package demand installs the CRD of a kind at the moment that a program creates an object of it.
// It holds the rules that packages ctrlinstall and ondemand share.
package demand

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/notice"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// CRDResource is the resource of CustomResourceDefinitions.
var CRDResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// A Program is what [Serve] needs of the program that it installs for.
type Program interface {
	// Selection returns the program's own selection, whose exclusions and settings also hold for a
	// kind that comes on demand. An error says why no kind may come, and what to do instead.
	Selection() (*catalog.Set, error)
	// WasInstalled reports whether this process has seen the CRD on the cluster.
	WasInstalled(name string) bool
	// MayReturn reports whether installing a CRD that has gone would undo nobody's deletion.
	MayReturn(name string) bool
	// Install installs exactly the named CRDs, for a write of that version of a kind.
	Install(ctx context.Context, names []string, kind schema.GroupVersionKind) (*crdset.Report, error)
}

// Serve has the clients tolerate the catalog's kinds, and has a create of an absent one install it.
func Serve(clients gateseam.Clients, cat *catalog.Catalog, program Program, crds metadata.ResourceInterface, notices *notice.Reporter) {
	names := map[schema.GroupKind]string{}
	var kinds []gateseam.Kind
	for _, name := range cat.Names() {
		crd, _ := cat.CRD(name)
		kind := schema.GroupKind{Group: crd.Group, Kind: crd.Names.Kind}
		names[kind] = name
		kinds = append(kinds, gateseam.Kind{GroupKind: kind, Plural: crd.Names.Plural, Namespaced: crd.Scope == apiextensionsv1.NamespaceScoped})
	}
	b := &bringer{program: program, crds: crds, notices: notices}
	clients.Tolerate(kinds...)
	clients.OnAbsentWrite(func(ctx context.Context, kind schema.GroupVersionKind, wasServed bool) error {
		name := names[kind.GroupKind()]
		if name == "" {
			return gateseam.ErrNotMine
		}
		if wasServed {
			b.served.Store(name, true)
		}
		return b.bringOnce(ctx, name, kind)
	})
}

type bringer struct {
	program Program
	crds    metadata.ResourceInterface
	notices *notice.Reporter

	flights singleflight.Group
	// served has the names of the CRDs that the clients have seen served.
	served sync.Map
}

// bringOnce returns nil once the named CRD, which defines the kind, is ready. Callers that ask for
// one kind at the same time share one install.
func (b *bringer) bringOnce(ctx context.Context, name string, kind schema.GroupVersionKind) error {
	for {
		flight := b.flights.DoChan(kind.String(), func() (any, error) {
			err := b.bring(ctx, name, kind)
			if err != nil && ctx.Err() != nil {
				return nil, errCallerLeft
			}
			return nil, err
		})
		select {
		case <-ctx.Done():
		case result := <-flight:
			if !errors.Is(result.Err, errCallerLeft) {
				return result.Err
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// errCallerLeft tells those who waited for another caller's install to start their own.
var errCallerLeft = errors.New("the request that began the install was cancelled")

func (b *bringer) bring(ctx context.Context, name string, kind schema.GroupVersionKind) error {
	topic, cause := "OnDemand/"+name, "the program creates a "+kind.GroupKind().String()
	report := &crdset.Report{}
	names, err := b.closure(ctx, name)
	if err == nil {
		report, err = b.program.Install(ctx, names, kind)
	}
	// Trouble with a CRD that is only recommended does not keep the write from going on.
	if slices.ContainsFunc(report.CRDs, func(r crdset.Result) bool { return r.Name == name && r.Ready }) {
		err = nil
	} else if err == nil {
		err = fmt.Errorf("the CRD %s is not ready yet; try again", name)
	}
	var notices []notice.Notice
	for _, result := range report.CRDs {
		if result.Action == crdset.Create && result.Status == crdset.Done {
			notices = append(notices, notice.Normal(notice.AboutCRD(result.Name, b.uid(ctx, result.Name)), "InstalledOnDemand", "it was installed because "+cause))
		}
	}
	if err != nil && ctx.Err() == nil {
		notices = append(notices, notice.Warning(notice.AboutCRD(name, ""), "NotInstalled", cause+", and "+err.Error()))
	} else {
		b.notices.Report(ctx, topic) // each install is news, even if the last one was alike
	}
	b.notices.Report(ctx, topic, notices...)
	return err
}

// closure returns the CRDs to install for the named one, or why it cannot come.
func (b *bringer) closure(ctx context.Context, name string) ([]string, error) {
	own, err := b.program.Selection()
	if err != nil {
		return nil, err
	}
	if own.Excludes(name) {
		return nil, fmt.Errorf("the program's own selection excludes %s; drop that exclusion", name)
	}
	rules := own.Selection()
	set, err := own.Catalog().Resolve(catalog.Selection{
		CRDs: []string{name}, NoDefaults: true,
		Exclude: rules.Exclude, Prefer: rules.Prefer, NoRecommends: rules.NoRecommends, RecommendsDepth: rules.RecommendsDepth,
	})
	if err != nil {
		return nil, err
	}
	var names, deleted []string
	for _, member := range set.Names() {
		switch gone, err := b.wasDeleted(ctx, member); {
		case err != nil:
			return nil, err
		case gone && set.Required(member):
			return nil, fmt.Errorf("someone deleted the CRD %s, which is not undone; select it, or install it, to have it again", member)
		case gone:
			deleted = append(deleted, member)
		default:
			names = append(names, member)
		}
	}
	// What requires a deleted CRD would bring it back.
	dependents := set.Graph().Dependents(deleted...)
	return slices.DeleteFunc(names, func(member string) bool { return slices.Contains(dependents, member) }), nil
}

// wasDeleted asks the server, since another request or replica may have just installed the CRD.
func (b *bringer) wasDeleted(ctx context.Context, name string) (bool, error) {
	if _, served := b.served.Load(name); !served && !b.program.WasInstalled(name) || b.program.MayReturn(name) {
		return false, nil
	}
	crd, err := b.crds.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("reading the CRD %s: %w", name, err)
	}
	return crd.DeletionTimestamp != nil, nil
}

func (b *bringer) uid(ctx context.Context, name string) types.UID {
	crd, err := b.crds.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "" // an Event can do without it
	}
	return crd.UID
}
