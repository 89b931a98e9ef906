package decision

import (
	"maps"
	"slices"
	"strings"

	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
)

// Step is a mark, such as the label app.kubernetes.io/version, that names the release of two CRDs.
type Step struct{ Key, From, To string }

// Steps returns the labels and annotations by which both CRDs name their project's release.
func Steps(live, next *crd) (steps []Step) {
	for _, marks := range [][2]map[string]string{{live.Labels, next.Labels}, {live.Annotations, next.Annotations}} {
		for _, key := range slices.Sorted(maps.Keys(marks[0])) {
			namesRelease := strings.HasSuffix(key, "version") || strings.HasSuffix(key, "release")
			// controller-gen's is the version of a tool, and two catalogs' stamps have no order.
			ofProject := !strings.HasPrefix(key, "controller-gen.") && (key != definition.VersionAnnotation || isSameCatalog(live, next))
			if from, to := marks[0][key], marks[1][key]; namesRelease && ofProject && release.Valid(from) && release.Valid(to) {
				steps = append(steps, Step{key, from, to})
			}
		}
	}
	return steps
}

func isSameCatalog(live, next *crd) bool {
	owner := next.Labels[definition.OwnerLabel]
	return owner == "" || owner == live.Labels[definition.OwnerLabel]
}

// Back reports whether the step goes to an older release.
func (s Step) Back() bool { return release.Compare(s.From, s.To) > 0 }

// IsLater reports whether the marks show next to be from a later release than live.
func IsLater(live, next *crd) bool {
	steps := Steps(live, next)
	return !slices.ContainsFunc(steps, Step.Back) && slices.ContainsFunc(steps, func(s Step) bool { return release.Compare(s.From, s.To) < 0 })
}
