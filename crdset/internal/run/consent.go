package run

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
)

// Consent is what the caller allows beyond the safe default.
type Consent struct {
	Adopt, Downgrade, DataLoss bool
	// These limit Adopt and DataLoss, unless they are empty. In a [Run], the CRDs are full names.
	AdoptCRDs, AdoptOwners, DataLossCRDs []string
}

// AllowsDataLoss reports whether that CRD's objects may be harmed.
func (c Consent) AllowsDataLoss(name string) bool {
	return c.DataLoss && (len(c.DataLossCRDs) == 0 || slices.Contains(c.DataLossCRDs, name))
}

// Adopts reports whether a CRD that someone else installed may be taken over.
func (c Consent) Adopts(live *metav1.ObjectMeta) bool {
	return c.Adopt && live != nil && (len(c.AdoptCRDs) == 0 || slices.Contains(c.AdoptCRDs, live.Name)) &&
		(len(c.AdoptOwners) == 0 || slices.ContainsFunc(c.AdoptOwners, ownership.Of(live).Is))
}

func (c Consent) checkOwners() error {
	for _, owner := range c.AdoptOwners {
		if err := ownership.CheckID(owner); err != nil {
			return fmt.Errorf("%w: %w", report.ErrUsage, err)
		}
	}
	return nil
}

// resolved returns the consent with the names of CRDs in place of terms.
func (c Consent) resolved(cat *catalog.Catalog) (Consent, error) {
	for _, terms := range []*[]string{&c.AdoptCRDs, &c.DataLossCRDs} {
		var names []string
		for _, term := range *terms {
			matched, err := cat.Match(term)
			switch {
			case err == nil && len(matched) == 0:
				return c, fmt.Errorf("%w: consent is given for %q, which names no CRD", report.ErrUsage, term)
			case err == nil:
				names = append(names, matched...)
			case strings.Count(term, ".") >= 2 && len(validation.IsDNS1123Subdomain(term)) == 0:
				names = append(names, term) // the full name of a CRD that the catalog no longer has
			default:
				return c, fmt.Errorf("%w: %w", report.ErrUsage, err)
			}
		}
		*terms = names
	}
	return c, nil
}
