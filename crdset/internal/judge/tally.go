package judge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// A harm is one thing that would happen to one object. It reads: "CAUSE, and OBJECT would WOULD; REMEDY".
type harm struct {
	severity             catalog.Severity
	code                 catalog.Code
	version, path        string
	cause, would, remedy string
	// exact is the path with its indexes and keys, and at is the same in steps if they are known.
	exact string
	at    schemadiff.Path
	// via is the version whose schema does the harm, or viaStorage.
	via string
	// loses is set if the value is gone afterwards.
	loses bool
	// clients are those who have to act.
	clients []string
}

const (
	loseData = "lose data"
	orAllow  = "or allow data loss for this CRD"
	takeOut  = "save the values and take them out of the objects first, " + orAllow
	correct  = "correct the objects first, " + orAllow
)

// The most that a tally holds, of names in one entry and of entries of one severity.
const mostNames, mostEntries = 6, 200

// A tally sums harms up over all objects, in bounded memory.
type tally struct {
	entries map[tallyKey]*entry
	count   map[catalog.Severity]int
	kind    string
}

type tallyKey struct {
	severity            catalog.Severity
	path, would, remedy string
}

// An entry has the first harm of its kind, and the objects that suffer one.
type entry struct {
	harm
	// look is the only one that counts, since another meets the same objects again.
	look    int
	objects []string
	last    string
	count   int
}

func nameOf(object *unstructured.Unstructured) string {
	return path.Join(object.GetNamespace(), object.GetName())
}

func (t *tally) add(look int, kind, object string, harms []harm) {
	if t.entries == nil {
		t.entries, t.count, t.kind = map[tallyKey]*entry{}, map[catalog.Severity]int{}, kind
	}
	// One reason for each value is enough, and the order must not depend on that of a map.
	slices.SortStableFunc(harms, func(a, b harm) int {
		return cmp.Or(strings.Compare(a.exact, b.exact), cmp.Compare(slices.Index(severities(), a.severity), slices.Index(severities(), b.severity)))
	})
	harms = slices.CompactFunc(harms, func(a, b harm) bool { return a.exact != "" && a.exact == b.exact })
	for _, x := range harms {
		key := tallyKey{x.severity, x.path, x.would, x.remedy}
		if t.entries[key] == nil && t.count[x.severity] >= mostEntries {
			key.path, x.path = "", ""
		}
		e := t.entries[key]
		if e == nil {
			e = &entry{harm: x, look: look}
			e.clients, t.entries[key] = nil, e
			t.count[x.severity]++
		}
		for _, client := range x.clients {
			if len(e.clients) < mostNames && !slices.Contains(e.clients, client) {
				e.clients = append(e.clients, client)
			}
		}
		if e.look == look && e.last != object {
			e.last = object
			if e.count++; e.count <= mostNames {
				e.objects = append(e.objects, object)
			}
		}
	}
}

// findings puts first what a migration settles, since that may settle the rest too.
func (t *tally) findings() (findings []catalog.Finding) {
	for _, e := range t.entries {
		if e.remedy != isHarmless || !t.blocks(e.path) {
			findings = append(findings, catalog.Finding{Severity: e.severity, Code: e.code, Version: e.version, Path: e.path, Object: e.objects[0], Message: e.message(t.kind)})
		}
	}
	rank := func(f catalog.Finding) int {
		if f.Code == report.CodeNeedsMigration {
			return 0
		}
		return 1
	}
	slices.SortFunc(findings, func(a, b catalog.Finding) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.Version, b.Version), strings.Compare(a.Path, b.Path), strings.Compare(a.Message, b.Message))
	})
	return findings
}

func (e *entry) message(kind string) string {
	if e.remedy == isHarmless {
		return e.cause + "; " + isHarmless
	}
	message := fmt.Sprintf("%s, and %s %s would %s", e.cause, kind, e.objects[0], e.would)
	if e.exact != "" && e.exact != e.path {
		message += " at " + e.exact
	}
	if e.count > 1 {
		more := kind + " " + strings.Join(e.objects[1:], ", "+kind+" ")
		if e.count > len(e.objects) {
			more += ", ..."
		}
		message += fmt.Sprintf(" (and %d more: %s)", e.count-1, more)
	}
	if len(e.clients) > 0 {
		message += "; written by " + strings.Join(slices.Sorted(slices.Values(e.clients)), ", ")
	}
	if e.remedy != "" {
		message += "; " + e.remedy
	}
	return message
}

func (t *tally) blocks(path string) bool {
	return t.entries[tallyKey{catalog.Blocking, path, loseData, takeOut}] != nil
}

// harmlessPaths returns the removed fields that objects have, and none has a value in.
func (t *tally) harmlessPaths() (paths []string) {
	for _, e := range t.entries {
		if e.remedy == isHarmless && e.path != "" && !t.blocks(e.path) {
			paths = append(paths, e.path)
		}
	}
	return paths
}

func severities() []catalog.Severity {
	return []catalog.Severity{catalog.Blocking, catalog.Warning, catalog.Info}
}

func gravestFirst(findings []catalog.Finding) []catalog.Finding {
	slices.SortStableFunc(findings, func(a, b catalog.Finding) int {
		return cmp.Compare(slices.Index(severities(), a.Severity), slices.Index(severities(), b.Severity))
	})
	return findings
}
