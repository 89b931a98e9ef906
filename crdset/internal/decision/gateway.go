package decision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/release"
)

const (
	// BundleAnnotation marks a CRD as Gateway API's.
	BundleAnnotation  = "gateway.networking.k8s.io/bundle-version"
	channelAnnotation = "gateway.networking.k8s.io/channel"
	// mainBranch is the bundle version of any build between releases, whatever its age.
	mainBranch = "v0.0.0-dev"
	// monthlyLayout is the bundle version of a monthly release, as a layout for package time.
	monthlyLayout = "monthly-2006.01"
)

// Bundle is the release of Gateway API that a CRD comes from. It is zero for other CRDs. All who
// ship these CRDs are asked never to overwrite a newer bundle or another channel.
type Bundle struct{ Version, Channel string }

// BundleOf reads a CRD's annotations.
func BundleOf(annotations map[string]string) Bundle {
	return Bundle{annotations[BundleAnnotation], annotations[channelAnnotation]}
}

// Bundle returns the bundle of the catalog's definition.
func (w Wanted) Bundle() Bundle {
	_, annotations := w.Manifest.Marks()
	return BundleOf(annotations)
}

// checkBundle applies Gateway API's rules. Two bundles that have no order are told apart by
// catalogWins: the catalog is newer than the one that wrote the CRD, or may downgrade.
func checkBundle(want Wanted, crd *metav1.ObjectMeta, catalogWins bool) ownerCheck {
	live := BundleOf(crd.Annotations)
	if live == (Bundle{}) {
		return ownerCheck{}
	}
	next := want.Bundle()
	newer, ordered := isNewerBundle(live.Version, next.Version)
	versions := fmt.Sprintf("it is from Gateway API %s, and this catalog has %s", live.Version, cmp.Or(next.Version, "no bundle version"))
	otherChannel := live.Channel != "" && live.Channel != next.Channel
	switch {
	case newer:
		return ownerCheck{action: report.Newer, reason: versions, remedy: "ship that bundle or a later one"}
	case otherChannel:
		return ownerCheck{
			action: report.External, blocks: true,
			reason: fmt.Sprintf("it is from Gateway API's %s channel, and this catalog has %s", live.Channel, cmp.Or(next.Channel, "no channel")),
			remedy: "ship that channel; to change the cluster's on purpose, remove Gateway API's safe-upgrades admission policy if it is installed, " +
				"and apply the other channel's whole bundle with `kubectl apply --server-side --force-conflicts`",
		}
	case !ordered && !catalogWins:
		return ownerCheck{action: report.Newer, reason: versions + ", which may be older", remedy: "ship that bundle, or allow a downgrade", code: report.CodeNewer}
	}
	return ownerCheck{}
}

// isNewerBundle orders releases among themselves, and monthlies among themselves. A build of the
// main branch may replace anything.
func isNewerBundle(live, next string) (newer, ordered bool) {
	liveMonth, liveErr := time.Parse(monthlyLayout, live)
	nextMonth, nextErr := time.Parse(monthlyLayout, next)
	switch {
	case live == next, live == "", next == mainBranch:
		return false, true
	case liveErr == nil && nextErr == nil:
		return liveMonth.After(nextMonth), true
	case next != "" && (liveErr == nil || nextErr == nil || live == mainBranch):
		return false, false
	}
	return release.Compare(live, next) > 0, true
}

// BundleMember is a CRD that stays on the cluster as it is.
type BundleMember struct {
	Name string
	Bundle
}

// JudgeMix weighs the write of a Gateway API CRD against those of its API group that stay. A new
// CRD may not bring a second channel to the cluster. A second bundle version is only a warning,
// since one API group often has several.
func JudgeMix(next Bundle, creating bool, staying []BundleMember) []catalog.Finding {
	if len(staying) == 0 {
		return nil
	}
	if first := staying[0]; creating && first.Channel != "" && !slices.ContainsFunc(staying, func(m BundleMember) bool { return m.Channel == next.Channel }) {
		return []catalog.Finding{{Severity: catalog.Blocking, Message: fmt.Sprintf("it is from Gateway API's %s channel, and the cluster has the %s channel (%s); "+
			"ship that channel or, to mix them on purpose, apply this CRD with kubectl first", next.Channel, first.Channel, first.Name)}}
	}
	if i := slices.IndexFunc(staying, func(m BundleMember) bool { return m.Version != next.Version }); i >= 0 {
		return []catalog.Finding{{Severity: catalog.Warning, Message: fmt.Sprintf("it is from Gateway API %s, and %s stays at %s; bring the whole bundle to one version",
			next.Version, staying[i].Name, staying[i].Version)}}
	}
	return nil
}
