package decision

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/ownership"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
	"github.com/crdset/go-crdset/internal/crd/release"
)

// ownerCheck says whether the catalog may write a live CRD.
type ownerCheck struct {
	// action is empty if it may, and otherwise External or Newer.
	action report.Action
	// owner is empty if the CRD is the catalog's own.
	owner          string
	reason, remedy string
	// code names the consent that would let the catalog write it, if any would.
	code catalog.Code
	// blocks is true if the CRD cannot stand in for the catalog's, whatever it serves.
	blocks bool
}

// isOtherInstallation reports whether another installation wrote the CRD, and wants it otherwise.
// Left to themselves, the two would rewrite it in turns.
func isOtherInstallation(want Wanted, live *metav1.ObjectMeta) bool {
	other := live.Annotations[installationAnnotation]
	return other != "" && want.Installation != "" && other != want.Installation && !want.goalFor(Live{Metadata: live}).sameDigest(live)
}

func checkOwner(want Wanted, live *metav1.ObjectMeta, p Policy) ownerCheck {
	stamp := live.Annotations[definition.VersionAnnotation]
	owner, age := "", release.Compare(stamp, want.Version)
	if !ownership.IsOwnedBy(live, want.Catalog) {
		owner, age = ownership.Of(live).Name, 0 // another catalog's version says nothing of this one's
	}
	check := checkBundle(want, live, age < 0 || p.AllowDowngrade)
	forbiddenByBundle := check.action != "" && check.code == ""
	switch {
	case owner != "" && !p.Adopt:
		check.action, check.reason = report.External, "installed by "+owner
		if !forbiddenByBundle {
			check.remedy, check.code = "upgrade it there, or adopt it", report.CodeExternal
		}
	case age > 0 && !p.AllowDowngrade:
		check = ownerCheck{action: report.Newer, remedy: "use that version"}
		check.reason = fmt.Sprintf("installed by version %s, and this catalog is %s", stamp, cmp.Or(want.Version, "unversioned"))
		if checkBundle(want, live, true).action == "" {
			check.remedy, check.code = "use that version, or allow a downgrade", report.CodeNewer
		}
		if want.Version == "" {
			check.remedy = "give this catalog its version, or " + check.remedy
		}
	case owner == "" && age == 0 && check.action == "" && isOtherInstallation(want, live):
		other := live.Annotations[installationAnnotation]
		check = ownerCheck{action: report.External, code: report.CodeOtherInstallation, reason: "the installation " + other + " wrote it with other overrides"}
		check.remedy = fmt.Sprintf("give both the same overrides or, if that one is gone, run `kubectl annotate crd %s %s-`", live.Name, installationAnnotation)
	}
	check.owner, check.blocks = owner, check.blocks && owner == ""
	return check
}

func (c ownerCheck) finding(severity catalog.Severity, detail string) catalog.Finding {
	return report.Findingf(severity, c.code, "%s%s; %s", c.reason, detail, c.remedy)
}

// replacementObstacle says why the server would refuse the catalog's definition in place of the
// live one, whatever the consent. It returns "" if it would not.
func replacementObstacle(want Wanted, live *crd) string {
	d := want.Definition()
	if live.Spec.Names.Kind != d.Names.Kind || string(live.Spec.Scope) != d.Scope {
		return "its kind and scope cannot change"
	}
	for _, stored := range live.Status.StoredVersions {
		if !slices.ContainsFunc(d.Versions, func(v definition.Version) bool { return v.Name == stored }) {
			return "objects may be stored as " + stored + ", which the catalog does not list"
		}
	}
	return ""
}
