// Package judge decides whether a kind's live objects survive a change to its CRD. It makes no
// request: the caller streams the objects.
//
// After the change, every object must still be readable, also by a client with the new types, show
// the values that it showed, take a label, take another manager's apply, and be able to lose its
// finalizers. Whatever breaks one of these blocks the CRD. A schema diff says which CRDs need a look
// and what is at risk if the objects cannot be read. The verdict on each object comes from the API
// server's own pruning, defaulting, validation, list-type and CEL code. A harm that the live CRD
// does as well is not the upgrade's, and is left out.
//
// What a conversion webhook will do cannot be asked. So with one, each version is judged by itself.
package judge

import (
	"fmt"
	"iter"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

type (
	crd     = apiextensionsv1.CustomResourceDefinition
	version = apiextensionsv1.CustomResourceDefinitionVersion
)

// The codes of this package's warnings. A finding that only lists a change has the change's kind as its code.
const (
	codeNewDefault       catalog.Code = "new-default"
	codeInvalidObject    catalog.Code = "invalid-object"
	codeUnchecked        catalog.Code = "unchecked"
	codeVersionWithdrawn              = catalog.Code(schemadiff.VersionWithdrawn)
)

// Objects streams a kind's live objects as read in a served version. An error ends it.
type Objects func(version string, metadataOnly bool) iter.Seq2[*unstructured.Unstructured, error]

// Terms are what a verdict depends on, besides the CRDs and the objects.
type Terms struct {
	// Retired holds the catalog's retired paths.
	Retired []string
	// Higher is set if the new CRD comes from a strictly higher catalog version than the live one.
	Higher bool
	// AllowDataLoss turns each block into a warning, unless the server itself would refuse the change.
	AllowDataLoss bool
	// Server is nil if the server's version is unknown.
	Server *utilversion.Version
	// Ratcheting is set if the server excuses an invalid value that a write does not change.
	Ratcheting bool
}

// A Verdict is what the objects say to a change.
type Verdict struct {
	// Findings has the gravest first. A blocking one names the object, the path and a remedy.
	Findings []catalog.Finding
	// Cause is the failed read behind a block, if there is one.
	Cause error
	// Removed holds the paths that an older release may do without: those that are retired, those
	// under status that a higher version removes, and those that objects held only harmless values in.
	Removed []string
	// Fence is what must be refused between the last look and the write. It is empty if nothing
	// could be lost, and if the change is blocked.
	Fence []Rule
}

// A Case is a change to one CRD, ready to be put to the objects. It is safe for concurrent use.
type Case struct {
	live, next *crd
	terms      Terms
	// changes are listed whatever the objects say, and so are the flaws of the new CRD.
	changes []schemadiff.Change
	flaws   []catalog.Finding
	// refusals are what the server does not accept.
	refusals []risk
	looks    []look
	// excused holds the removed paths that no object can object to.
	excused []string
}

// A look is one pass over the objects.
type look struct {
	// version is "" if the live CRD serves none.
	version                 string
	metadataOnly, firstOnly bool
	// risks are what stays unknown if the pass fails.
	risks   []risk
	examine func(*hearing, *unstructured.Unstructured) ([]harm, error)
}

// A risk is a change that could harm some object.
type risk struct {
	schemadiff.Change
	// to is the new version that does the harm, for a change to a schema.
	to   string
	code catalog.Code
	// remedy is "" if it depends on what the objects hold.
	remedy string
	// recreate is set if removing the CRD and installing it again makes the change.
	recreate bool
}

func (r risk) finding(more string) catalog.Finding {
	return catalog.Finding{Severity: catalog.Blocking, Code: r.code, Version: r.Version, Path: r.Path, Message: r.Message + more}
}

// Upgrade prepares the case of next replacing live, which has its metadata and status. It changes
// neither, and keeps both only if objects are needed.
func Upgrade(live, next *apiextensionsv1.CustomResourceDefinition, terms Terms) *Case {
	c := &Case{live: live, next: next, terms: terms, changes: schemadiff.Compare(live, next), flaws: Create(next)}
	c.planVersions()
	c.planSchemas()
	c.planWebhook()
	// The server has never served a CRD whose names it has never accepted.
	if apihelpers.IsCRDConditionFalse(live, apiextensionsv1.Established) && apihelpers.IsCRDConditionFalse(live, apiextensionsv1.NamesAccepted) {
		c.looks = nil
	}
	if !c.NeedsObjects() {
		c.live, c.next = nil, nil
	}
	return c
}

// Create warns of what a CRD loses by its own definition.
func Create(next *apiextensionsv1.CustomResourceDefinition) (findings []catalog.Finding) {
	for _, change := range schemadiff.Check(next) {
		findings = append(findings, catalog.Finding{
			Severity: catalog.Warning, Code: catalog.RuleLossyVersions, Version: change.Version, Path: change.Path, Message: change.Message,
		})
	}
	return findings
}

// NeedsObjects is false if no object could be harmed or is worth reporting.
func (c *Case) NeedsObjects() bool { return len(c.looks) > 0 }

// CanBlock reports whether the change is blocked if the objects cannot be read.
func (c *Case) CanBlock() bool {
	return !c.terms.AllowDataLoss && slices.ContainsFunc(c.looks, func(l look) bool { return len(l.risks) > 0 })
}

// Judge streams the objects, in bounded memory, and may be called again.
func (c *Case) Judge(objects Objects) Verdict {
	h := newHearing(c)
	var v Verdict
	var unknown []catalog.Finding
	empty := false
	for i, l := range c.looks {
		seen, err := h.take(i, l, objects)
		if err == nil && !seen {
			empty, unknown, v.Cause = true, nil, nil
			break
		}
		if err != nil {
			unknown = append(unknown, unreadable(l, err)...)
			if len(l.risks) > 0 && !c.terms.AllowDataLoss {
				v.Cause = err
			}
		}
	}
	if v.Cause != nil {
		unknown = slices.DeleteFunc(unknown, func(f catalog.Finding) bool { return f.Code == codeUnchecked })
	}
	found := slices.Concat(h.tally.findings(), distinct(unknown))
	for i, f := range found {
		if f.Severity == catalog.Blocking && c.terms.AllowDataLoss {
			found[i].Severity = catalog.Warning
		}
	}
	v.Findings = gravestFirst(slices.Concat(c.refused(empty), found, c.flaws, c.listed(found)))
	v.Removed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.excused, h.tally.harmlessPaths()))))
	if c.CanBlock() && !slices.ContainsFunc(v.Findings, func(f catalog.Finding) bool { return f.Severity == catalog.Blocking }) {
		v.Fence = c.fence(h.live, empty)
	}
	return v
}

func unreadable(l look, err error) (findings []catalog.Finding) {
	if len(l.risks) == 0 {
		return []catalog.Finding{{Severity: catalog.Warning, Code: codeUnchecked,
			Message: fmt.Sprintf("the objects cannot be read to see which of them the change concerns (%v)", err)}}
	}
	for _, r := range l.risks {
		r.code = report.CodeDataLoss
		findings = append(findings, r.finding(fmt.Sprintf(
			", and the objects cannot be read to see if any would be harmed (%v); make them readable, %s", err, orAllow)))
	}
	return findings
}

// distinct drops a finding that repeats another, also in another version.
func distinct(findings []catalog.Finding) []catalog.Finding {
	seen := map[catalog.Finding]bool{}
	return slices.DeleteFunc(findings, func(f catalog.Finding) bool {
		f.Version = ""
		repeats := seen[f]
		seen[f] = true
		return repeats
	})
}

func (c *Case) refused(empty bool) (findings []catalog.Finding) {
	for _, r := range c.refusals {
		if empty && r.recreate {
			r.remedy = "it has no objects, so run `crdset remove " + c.live.Name + "` and install again"
		}
		findings = append(findings, r.finding("; "+r.remedy))
	}
	return findings
}

// listed words the changes of which the objects had nothing to say.
func (c *Case) listed(found []catalog.Finding) (findings []catalog.Finding) {
	unchecked := slices.ContainsFunc(found, func(f catalog.Finding) bool { return f.Object == "" })
	for _, change := range c.changes {
		f := listing(change)
		if slices.ContainsFunc(found, func(other catalog.Finding) bool {
			return other.Path == f.Path && other.Version == f.Version && (change.Effect > schemadiff.Breaks || other.Code == f.Code)
		}) {
			continue
		}
		switch {
		case change.Effect == schemadiff.Breaks && change.Path == "", change.Effect == schemadiff.Fills && unchecked:
			f.Severity = catalog.Warning
		case c.excuse(change) != "":
			f.Message += "; " + c.excuse(change)
		}
		findings = append(findings, f)
	}
	return findings
}

func listing(change schemadiff.Change) catalog.Finding {
	return catalog.Finding{Severity: catalog.Info, Code: catalog.Code(change.Kind), Version: change.Version, Path: change.Path, Message: change.Message}
}
