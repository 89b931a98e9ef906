// Package fence closes the window between a look at a kind's objects and a write that rests on it.
// Kubernetes has no "delete if empty" and no "upgrade if unused". So a fence makes the server refuse
// the objects that the write would harm, is proven to be in force, and only then is the last look taken.
package fence

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/await"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// liftTimeout is how long a run that was cancelled goes on, to lift its fence.
const liftTimeout = 10 * time.Second

// ErrRefused means that a fence cannot be raised and proven, and that another try would end alike.
var ErrRefused = errors.New("it cannot be fenced against new objects")

// Fencer raises and lifts one run's fences.
type Fencer struct {
	Run     *run.Run
	Servers *await.Servers
}

// During fences that revision of a CRD with the rules that addRules gives it. It calls work with the
// fenced revision once no server can accept an object against them, and then lifts the fence, even if
// the run was cancelled. An error for which [kubeapi.IsStale] is true means that the caller must read again.
func (f Fencer) During(ctx context.Context, crd *kubeapi.CRD, addRules func(*kubeapi.CRD), work func(fenced *metav1.ObjectMeta) error) (err error) {
	if Has(&crd.ObjectMeta) {
		return kubeapi.Stale(crd.Name, "another run has fenced it")
	}
	watch, err := f.Servers.Watch(ctx, crd)
	switch {
	case err == nil:
		defer watch.Close()
	case kubeapi.IsStale(err), errors.Is(err, report.ErrNotReady), ctx.Err() != nil:
		return err
	default:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	token, fenced := rand.Text(), crd.DeepCopy()
	addRules(fenced)
	mark(fenced, token, f.Run.Options.Installation)
	sent := time.Now()
	revision, err := f.write(ctx, crd, fenced)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || kubeapi.IsTooLarge(err) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	defer func() { err = errors.Join(err, f.liftOwn(ctx, crd.Name, token)) }() // a write that failed may have landed
	if err != nil {
		return err
	}
	f.Run.Progress.Note(report.EventWaiting, crd.Name, "fenced; waiting for the writes that are under way")
	if err := watch.Swapped(ctx, sent); errors.Is(err, await.ErrBroken) {
		return kubeapi.Stale(crd.Name, err.Error())
	} else if err != nil {
		return err
	}
	if err := f.shown(ctx, crd, token); err != nil {
		return err
	}
	return work(revision)
}

// Swap proves that every server has a CRD's present spec, and all earlier changes to CRDs, where no
// watch was open before they were made. It raises a fence with no rules, and lifts it again. It adds
// these runs to the record, and returns the revision that it leaves.
func (f Fencer) Swap(ctx context.Context, crd *kubeapi.CRD, record await.Record, runIDs ...string) (*metav1.ObjectMeta, error) {
	var lifted metav1.ObjectMeta
	err := f.During(ctx, crd, func(*kubeapi.CRD) {}, func(fenced *metav1.ObjectMeta) error {
		lifted = *fenced
		lifted.Generation++
		return nil
	})
	if err != nil {
		return nil, err
	}
	own := await.NewRunID()
	revision, err := record.Save(ctx, f.Run.API, crd.Name, await.Change(own, lifted.Generation), await.Proven, append(runIDs, own)...)
	if err == nil && (revision == nil || revision.UID != lifted.UID || revision.Generation != lifted.Generation) {
		return nil, kubeapi.Stale(crd.Name, "it changed while it was fenced")
	}
	return revision, err
}

// write patches in only the difference, so that fields which are newer than the Go types stay.
func (f Fencer) write(ctx context.Context, from, to *kubeapi.CRD) (*metav1.ObjectMeta, error) {
	before, _ := json.Marshal(from) // both were decoded from a server's reply
	after, _ := json.Marshal(to)
	steps, err := jsonpatch.CreatePatch(before, after)
	if err != nil {
		return nil, err
	}
	var operations []kubeapi.Operation
	for _, step := range steps {
		operations = append(operations, kubeapi.Operation{Op: step.Operation, Path: step.Path, Value: step.Value})
	}
	return f.Run.API.PatchCRD(ctx, &from.ObjectMeta, manager, operations...)
}

// shown checks that every server prints the fence's column. A watch also ends when a server restarts.
func (f Fencer) shown(ctx context.Context, crd *kubeapi.CRD, token string) error {
	resource, err := run.ResourceOf(crd)
	return cmp.Or(err, f.Servers.Each(func(server *kubeapi.Client) error {
		columns, err := server.Columns(ctx, resource)
		if err == nil && !slices.ContainsFunc(columns, func(c metav1.TableColumnDefinition) bool { return c.Name == column && c.Description == token }) {
			return kubeapi.Stale(crd.Name, "an API server does not show its fence")
		}
		return err
	}))
}

func (f Fencer) liftOwn(ctx context.Context, name, token string) error {
	lifting, cancel := outliving(ctx)
	defer cancel()
	if err := f.lift(lifting, name, token); err != nil {
		return fmt.Errorf("its fence could not be lifted, so it may refuse objects until the catalog's next install or removal: %w", err)
	}
	return nil
}

// outliving returns a context that ends liftTimeout after ctx does.
func outliving(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = kubeapi.Sleep(longer, liftTimeout) // it fails only if the work is over
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}

// lift removes the fence that has this token, if it still stands.
func (f Fencer) lift(ctx context.Context, name, token string) error {
	return kubeapi.RetryStale(func() error {
		crd, err := f.Run.API.CRD(ctx, name)
		if crd == nil || crd.Annotations[annotation] != token {
			return err
		}
		if crd.DeletionTimestamp != nil {
			// New objects would go with the CRD, so the fence stays, unless it keeps old ones from
			// shedding their finalizers.
			if object, err := f.Run.AnyObject(ctx, crd); object == "" && err == nil {
				return nil
			}
		}
		_, err = f.write(ctx, crd, Without(crd))
		return err
	})
}

// LiftExpired lifts the fences that dead runs left on the catalog's CRDs, and returns the inventory
// after that. It makes no request if there are none.
func (f Fencer) LiftExpired(ctx context.Context, live run.Inventory) (run.Inventory, []catalog.Finding, error) {
	var names []string
	for name, crd := range live.CRDs {
		if f.Run.Owns(crd) && Expired(crd, time.Now()) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return live, nil, nil
	}
	findings, _ := run.Map(ctx, f.Run, names, func(ctx context.Context, name string) (catalog.Finding, error) { // each failure is a finding
		if err := f.lift(ctx, name, live.CRDs[name].Annotations[annotation]); err != nil {
			return report.Warningf("%s may refuse objects, since a run that died left its fence, which could not be lifted: %v", name, err), nil
		}
		return report.Findingf(catalog.Info, "", "lifted the fence that a run which died had left on %s", name), nil
	})
	live, err := f.Run.Reread(ctx, live, names)
	return live, findings, err
}

// Await returns once another run's fence is gone. It lifts one that expires meanwhile.
func (f Fencer) Await(ctx context.Context, name string) error {
	f.Run.Progress.Note(report.EventWaiting, name, "another run has fenced it")
	err := f.Run.Poll(ctx, 1, func(time.Duration) (left int, err error) {
		crd, err := f.Run.API.CRDMetadata(ctx, name)
		switch {
		case !Has(crd) || crd.DeletionTimestamp != nil:
			return 0, err
		case Expired(crd, time.Now()):
			return 0, f.lift(ctx, name, crd.Annotations[annotation])
		}
		return 1, kubeapi.Sleep(ctx, 100*time.Millisecond) // a fence stands for a second at least
	})
	if errors.Is(err, run.ErrTimeout) {
		return report.Wrapping(fmt.Errorf("%w after %s: %s", report.ErrNotReady, f.Run.Options.Limits.Timeout, Finding().Message), report.CodeFenced)
	}
	return err
}
