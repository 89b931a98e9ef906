package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/crdset/go-crdset/internal/crd/definition"
)

// merge joins the files' CRDs, sorted by name. Of a repeated CRD it keeps the first.
func merge(origin string, files []parsedFile) (crds []parsedCRD, notes []Finding, err error) {
	type copyOf struct {
		parsedCRD
		origin string
	}
	var errs []error
	firsts := map[string]copyOf{}
	for _, file := range files {
		notes, errs = append(notes, file.notes...), append(errs, file.errs...)
		for _, crd := range file.crds {
			switch first, repeated := firsts[crd.Name]; {
			case !repeated:
				firsts[crd.Name] = copyOf{crd, file.origin}
				crds = append(crds, crd)
			case sameCRD(crd.Definition, first.Definition):
			case file.origin == first.origin && file.origin != stdinName: // a pipe may hold several charts
				errs = append(errs, fmt.Errorf("%s: %s is also defined at %s, differently; keep one of them", crd.where, crd.Name, first.where))
			case sameSpec(crd.Definition, first.Definition):
				// Charts that share a CRD are released apart, so their generators' versions differ.
				notes = append(notes, newFinding(Warning, RuleSkipped, crd.where, fmt.Sprintf(
					"skipped: %s is taken from %s, which differs only in descriptions, labels or annotations", crd.Name, first.where)))
			default:
				errs = append(errs, fmt.Errorf("%s: %s is also defined at %s, with another spec; "+
					"use releases of the two that agree on it, or remove it from a copy of one", crd.where, crd.Name, first.where))
			}
		}
	}
	if len(errs) == 0 && len(crds) == 0 {
		errs = append(errs, noCRDError(origin, notes))
	}
	slices.SortFunc(crds, func(a, b parsedCRD) int { return strings.Compare(a.Name, b.Name) })
	return crds, notes, errors.Join(errs...)
}

func noCRDError(origin string, notes []Finding) error {
	message := "no CRD found; give a file, folder or zip that holds CustomResourceDefinitions"
	if origin == stdinName {
		message = "no CRD found; check that the command before the pipe prints some, which `helm template` may do only with --include-crds"
	}
	if len(notes) > 0 {
		message += fmt.Sprintf(" (%s)", notes[0])
	}
	return errors.New(at(origin, message))
}

func sameCRD(a, b *definition.Definition) bool {
	x, errA := a.Apply(definition.Overrides{})
	y, errB := b.Apply(definition.Overrides{})
	return errA == nil && errB == nil && x.Digest() == y.Digest()
}

// sameSpec reports whether two CRDs have one spec, descriptions aside.
func sameSpec(a, b *definition.Definition) bool {
	x, errA := bareSpec(a)
	y, errB := bareSpec(b)
	return errA == nil && errB == nil && equality.Semantic.DeepEqual(x, y)
}

func bareSpec(d *definition.Definition) (*apiextensionsv1.CustomResourceDefinitionSpec, error) {
	d, err := d.WithoutDescriptions()
	if err != nil {
		return nil, err
	}
	m, err := d.Apply(definition.Overrides{})
	if err != nil {
		return nil, err
	}
	crd, err := m.Typed()
	return &crd.Spec, err
}
