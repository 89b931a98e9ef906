package judge

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/schemadiff"
)

// A hearing is one call of Judge. All that is built for it goes when it ends.
type hearing struct {
	*Case
	live, next *server
	tally      tally
	seed       maphash.Seed
	contents   map[uint64]uint64
}

func newHearing(c *Case) *hearing {
	return &hearing{
		Case: c, seed: maphash.MakeSeed(), contents: map[uint64]uint64{},
		live: newServer(c.live, c.terms),
		next: newServer(c.next, c.terms),
	}
}

// take makes one look, and reports whether it saw an object.
func (h *hearing) take(index int, l look, objects Objects) (seen bool, err error) {
	if l.version == "" {
		return false, fmt.Errorf("%s serves no version", h.live.crd.Name)
	}
	for object, err := range objects(l.version, l.metadataOnly) {
		if err != nil {
			return seen, err
		}
		seen = true
		harms, err := l.examine(h, object)
		if err != nil {
			return true, err
		}
		h.tally.add(index, h.live.crd.Spec.Names.Kind, nameOf(object), harms)
		if l.firstOnly {
			break
		}
	}
	return seen, nil
}

// storedAs returns an object's content, or nil if it has a field that the version could not have stored.
func (h *hearing) storedAs(object *unstructured.Unstructured, from *version) (*endpoint, fields, error) {
	source, err := h.live.endpoint(from.Name)
	if err != nil {
		return nil, nil, err
	}
	content := contentOf(object)
	if !from.Served && !reflect.DeepEqual(content, source.pruned(content)) {
		return source, nil, nil
	}
	return source, content, nil
}

// upgrade returns what the new CRD does to an object of a live version, and the live CRD does not.
func (h *hearing) upgrade(object *unstructured.Unstructured, from *version) ([]harm, error) {
	source, content, err := h.storedAs(object, from)
	if content == nil {
		return nil, err
	}
	harms, err := h.outcome(h.next, object, source)
	if err != nil {
		return nil, err
	}
	if len(harms) > 0 {
		before, err := h.outcome(h.live, object, source)
		if err != nil {
			return nil, err
		}
		after := slices.Clone(harms)
		harms = slices.DeleteFunc(harms, func(x harm) bool { return h.happensAlready(x, before, from) && !h.hides(x, after) })
	}
	return append(harms, h.changedDefaults(object, content, source, h.next.endpoints[from.Name])...), nil
}

// viaStorage marks a harm that every write does, whatever version it goes through.
const viaStorage = "storage"

// outcome reads an object from storage, and writes it back through each served version.
func (h *hearing) outcome(s *server, object *unstructured.Unstructured, source *endpoint) ([]harm, error) {
	own, err := s.endpoint(source.Name)
	if err != nil {
		return nil, err
	}
	content := contentOf(object)
	harms, stored := h.losses(content, source, own), own.decoded(content)
	for _, v := range s.crd.Spec.Versions {
		if !v.Served && !v.Storage || v.Name != own.Name && schemadiff.HasWebhook(s.crd) {
			continue
		}
		e, err := s.endpoint(v.Name)
		if err != nil {
			return nil, err
		}
		if e != own {
			for _, loss := range h.losses(content, source, e) {
				if v.Storage {
					loss.via = viaStorage
				}
				if loss.code != codeNewDefault {
					harms = append(harms, loss)
				}
			}
		}
		if v.Served {
			refusals, err := h.writes(stored, e)
			if err != nil {
				return nil, err
			}
			harms = append(harms, refusals...)
		}
	}
	undeclared, err := s.undeclared(stored, object.GetManagedFields())
	return append(harms, undeclared...), err
}

// happensAlready reports whether the live CRD does the same. A version that it does not serve is
// held to the one that the object is stored in.
func (h *hearing) happensAlready(x harm, before []harm, from *version) bool {
	via := x.via
	if was := schemadiff.Version(h.live.crd, via); via != viaStorage && (was == nil || !was.Served) {
		via = from.Name
	}
	return slices.ContainsFunc(before, func(b harm) bool {
		if x.loses && b.loses {
			return (b.via == via || b.via == viaStorage && x.via != from.Name) && b.at.Contains(x.at)
		}
		return b.via == via && b.would == x.would && b.exact == x.exact
	})
}

// hides reports whether a value that is lost through one version can be read through none.
func (h *hearing) hides(x harm, after []harm) bool {
	return x.loses && h.withdraws() && !slices.ContainsFunc(schemadiff.Served(h.next.crd), func(v *version) bool {
		return !slices.ContainsFunc(after, func(a harm) bool {
			return a.loses && (a.via == v.Name || a.via == viaStorage && v.Storage) && a.at.Contains(x.at)
		})
	})
}

// losses returns the values that a version does not keep as they are, and those that it adds.
func (h *hearing) losses(content fields, source, target *endpoint) (harms []harm) {
	in := ""
	if target.Name != source.Name {
		in = " in " + target.Name
	}
	add := func(at schemadiff.Path, x harm) {
		x.version, x.via, x.at, x.exact = source.Name, target.Name, at, exactly(at)
		x.path = locate(source.schema, at).path.String()
		harms = append(harms, x)
	}
	pruned := target.pruned(content)
	compare(content, pruned, nil, func(at schemadiff.Path, was any, _ bool) {
		x := harm{severity: catalog.Blocking, code: report.CodeDataLoss, cause: "field removed" + in, would: loseData, remedy: takeOut, loses: true}
		if excuse := h.excuseLoss(source, at, was); excuse != "" {
			x.severity, x.code, x.remedy = catalog.Info, catalog.Code(schemadiff.FieldRemoved), excuse
		}
		add(at, x)
	})
	compare(pruned, target.decoded(pruned), nil, func(at schemadiff.Path, was any, gained bool) {
		switch {
		case gained:
			add(at, harm{severity: catalog.Warning, code: codeNewDefault, cause: "default added", would: "show a value that nobody set"})
		case was == nil:
			add(at, harm{severity: catalog.Blocking, code: report.CodeDataLoss, cause: "nullable withdrawn" + in, would: loseData, remedy: takeOut, loses: true})
		default:
			add(at, harm{severity: catalog.Blocking, code: report.CodeDataLoss, cause: "not valid in an embedded resource" + in, would: loseData, remedy: takeOut, loses: true})
		}
	})
	return harms
}

// excuseLoss says why the pruning of a value is no harm, or returns "".
func (h *hearing) excuseLoss(source *endpoint, at schemadiff.Path, value any) string {
	p := locate(source.schema, at)
	switch {
	case slices.ContainsFunc(h.terms.Retired, p.isNamed), slices.Contains(h.terms.Retired, at.String()):
		return isRetired
	case h.mayRewriteStatus(at):
		return isStatus
	case p.isHarmless(value):
		return isHarmless
	default:
		return ""
	}
}

// writes returns what goes wrong when a client of a version reads and labels a stored object.
func (h *hearing) writes(stored fields, e *endpoint) ([]harm, error) {
	refusals, excused, err := e.label(stored, h.terms.Ratcheting)
	harms := misfits(e.converted(stored), e.schema, nil, h.terms.Server)
	for i := range harms {
		harms[i].path, harms[i].exact = locate(e.schema, harms[i].at).path.String(), exactly(harms[i].at)
	}
	for _, refusal := range refusals {
		harms = append(harms, invalid(refusal, harm{severity: catalog.Blocking, code: report.CodeDataLoss,
			would: "refuse every write, even of a label or a finalizer", remedy: correct}))
	}
	for _, refusal := range excused {
		// An apply converts the object to each manager's version, and only there does it take no duplicates.
		if refusal.Type == field.ErrorTypeDuplicate && len(schemadiff.Served(e.crd)) > 1 {
			harms = append(harms, invalid(refusal, harm{severity: catalog.Blocking, code: report.CodeDataLoss,
				would: "refuse server-side applies through other versions", remedy: correct}))
		} else if !slices.ContainsFunc(refusals, func(other *field.Error) bool { return other.Field == refusal.Field }) {
			harms = append(harms, invalid(refusal, harm{severity: catalog.Warning, code: codeInvalidObject, would: "no longer be valid"}))
		}
	}
	for i := range harms {
		harms[i].version, harms[i].via = e.Name, e.Name
	}
	return harms, err
}

var listIndex, mapKey = regexp.MustCompile(`\[\d+\]`), regexp.MustCompile(`\[[^\]]+\]`)

// invalid fills a harm in from the server's error. The value is left out, since it may be a secret.
func invalid(err *field.Error, x harm) harm {
	if err.Field != (*field.Path)(nil).String() {
		x.exact = err.Field
	}
	x.path = mapKey.ReplaceAllString(listIndex.ReplaceAllString(x.exact, "[]"), ".*")
	detail := strings.TrimPrefix(err.Detail, err.Field+" in body ")
	if err.Type == field.ErrorTypeTypeInvalid {
		detail, _, _ = strings.Cut(detail, `: "`)
	}
	x.cause = "the new schema says " + fmt.Sprintf("%.200q", cmp.Or(detail, err.Type.String()))
	return x
}
