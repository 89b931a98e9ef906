package absent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/crdset/go-crdset/discovery/internal/apis"
)

const (
	crdPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	// relistAfter is how long a list of the CRDs' names is used to find irregular plurals.
	relistAfter = time.Minute
)

// errAbsent is the outcome of a request for a kind that is proven absent. No caller sees it.
var errAbsent = errors.New("the kind is absent")

// UnavailableError says that a kind cannot be reached, and may have objects. It is never a NotFound.
type UnavailableError struct {
	kind   schema.GroupVersionKind
	reason string
	cause  error
	// passing is set if the server may only be in the middle of a change.
	passing bool
}

func (e *UnavailableError) Error() string {
	return apis.KindName(e.kind) + " cannot be reached, and may have objects: " + e.reason
}

func (e *UnavailableError) Unwrap() error { return e.cause }

func doubt(kind schema.GroupVersionKind, format string, args ...any) error {
	return &UnavailableError{kind: kind, reason: fmt.Sprintf(format, args...), passing: true}
}

func failed(kind schema.GroupVersionKind, what string, err error) error {
	unavailable := &UnavailableError{kind: kind, reason: what + ": " + err.Error()}
	if !apierrors.IsNotFound(err) {
		unavailable.cause = err
	}
	return unavailable
}

// NoMatch is what a REST mapper says of a kind that is not served.
func NoMatch(kind schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

// prove returns errAbsent if the kind has no objects, nil if discovery has it, and otherwise why
// neither is known. The plural is the one that the request has.
func (c *Clients) prove(ctx context.Context, reading *apis.Reading, k *kind, version, plural string) error {
	kind := k.WithVersion(version)
	resource, err := reading.Resource(kind)
	if resource != nil {
		return nil
	}
	elsewhere, groupErr := reading.Resources(k.GroupKind)
	switch {
	case err != nil:
		return failed(kind, "discovery failed", err)
	case len(elsewhere) > 0:
		return &UnavailableError{kind: kind, reason: reading.WhyAbsent(kind) + "; use a served version, or upgrade the CRD", cause: NoMatch(kind)}
	case groupErr != nil:
		return failed(kind, "discovery failed", groupErr)
	}
	names, _ := c.namesOf(k)
	if names.Guessed {
		err = c.proveGuess(ctx, reading, kind, plural)
	} else {
		err = c.proveByCRD(ctx, reading, k, kind, plural)
	}
	if err != nil {
		return err
	}
	c.markAbsent(k)
	return errAbsent
}

// IsGone reports whether a tolerated kind that the reading lacks is proven absent.
func (c *Clients) IsGone(ctx context.Context, reading *apis.Reading, kind schema.GroupVersionKind) bool {
	if !c.Tolerates(kind.GroupKind()) {
		return false
	}
	plural := c.Names(kind.GroupKind()).Plural
	return c.probe(ctx, kind, plural) == nil && errors.Is(c.prove(ctx, reading, c.kind(kind.GroupKind()), kind.Version, plural), errAbsent)
}

func (c *Clients) proveByCRD(ctx context.Context, reading *apis.Reading, k *kind, kind schema.GroupVersionKind, plural string) error {
	resource := schema.GroupResource{Group: kind.Group, Resource: plural}
	if other := reading.KindOf(resource); other != "" {
		return &UnavailableError{kind: kind, reason: fmt.Sprintf("%s is served as the kind %q", resource, other)}
	}
	_, err := c.Monitor.CRDs.Get(ctx, resource.String(), metav1.GetOptions{})
	switch {
	case err == nil:
		return hidden(kind, resource.String())
	case apierrors.IsNotFound(err):
		k.ledger.clear()
		return nil
	case !apierrors.IsForbidden(err):
		return failed(kind, "getting its CRD failed", err)
	case k.ledger.hasObjects():
		return doubt(kind, "it was last seen with objects, and their deletes have not arrived; to tell that it is gone, "+
			"this program needs the right to get the CustomResourceDefinition %s", resource)
	}
	return nil
}

func hidden(kind schema.GroupVersionKind, crd string) error {
	return doubt(kind, "the CRD %s exists, but serves no version, is not established, or has not reached this API server", crd)
}

// proveGuess is for a kind that has never been seen, and whose CRD may have any name.
func (c *Clients) proveGuess(ctx context.Context, reading *apis.Reading, kind schema.GroupVersionKind, guess string) error {
	plurals, fresh, err := c.crdNames.pluralsOf(ctx, c.Monitor.CRDs, reading, kind.Group)
	if err != nil {
		return failed(kind, "listing CRDs failed", err)
	}
	if !fresh {
		plurals = append(plurals, guess)
	}
	mayGet := true
	for _, plural := range plurals {
		resource := schema.GroupResource{Group: kind.Group, Resource: plural}
		if reading.KindOf(resource) != "" {
			continue
		}
		reply, err := c.Monitor.Get(ctx, path.Join(crdPath, resource.String()), "")
		var crd struct {
			Spec struct{ Names struct{ Kind string } }
		}
		if err == nil {
			err = json.Unmarshal(reply.Body, &crd)
		}
		switch {
		case apierrors.IsNotFound(err):
		case apierrors.IsForbidden(err):
			mayGet = false
		case err != nil:
			return failed(kind, "getting a CRD failed", err)
		case crd.Spec.Names.Kind == kind.Kind:
			return hidden(kind, resource.String())
		}
	}
	if mayGet {
		return nil
	}
	return c.probe(ctx, kind, guess)
}

// probe takes the place of a request that was not sent. The reading may be that of a server that was
// starting, which had an incomplete discovery, and answered 503 for what it did not know yet.
func (c *Clients) probe(ctx context.Context, kind schema.GroupVersionKind, plural string) error {
	root := "/apis/" + kind.GroupVersion().String()
	reply, err := c.Monitor.Get(ctx, root, "")
	var resources metav1.APIResourceList
	if err == nil {
		err = json.Unmarshal(reply.Body, &resources)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return failed(kind, "discovery failed", err)
	}
	if slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") }) {
		return doubt(kind, "the API server's two forms of discovery disagree")
	}
	// A 403 may only mean that the plural is not the kind's.
	err = c.Discovery.RESTClient().Get().AbsPath(root, plural).Param("limit", "1").MaxRetries(0).Do(ctx).Error()
	switch {
	case err == nil:
		return doubt(kind, "the API server serves %s, but discovery does not have it yet", plural)
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return failed(kind, "listing it failed", err)
	}
	return nil
}

// crdNames is a recent list of the CRDs, which all guessed kinds share.
type crdNames struct {
	mu       sync.Mutex
	plurals  map[string][]string // of the CRDs, by group
	listedAt time.Time
	listedIn *apis.Reading // nil if CRDs may not be listed
}

// pluralsOf returns those of the group's CRDs, and whether they were listed after that reading.
func (p *crdNames) pluralsOf(ctx context.Context, crds metadata.ResourceInterface, reading *apis.Reading, group string) (_ []string, fresh bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.listedAt) > relistAfter {
		list, err := crds.List(ctx, metav1.ListOptions{})
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, false, err
		}
		p.plurals, p.listedAt, p.listedIn = map[string][]string{}, time.Now(), nil
		if err == nil {
			p.listedIn = reading
			for _, crd := range list.Items {
				plural, group, _ := strings.Cut(crd.Name, ".")
				p.plurals[group] = append(p.plurals[group], plural)
			}
		}
	}
	return slices.Clone(p.plurals[group]), p.listedIn == reading, nil
}
