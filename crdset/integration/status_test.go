package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

func TestReadStatus(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testcluster.Fresh(t))
	// The server respells this default, and overrides move the webhook. Neither makes a CRD stale.
	empty := withWebhook(with(f.crd("Empty"), "ratio", props{Type: "number", Default: &apiextensionsv1.JSON{Raw: []byte("1.50")}}))
	f.install(f.all("1.0.0", f.crd("Busy"), f.crd("Orphan"), f.crd("Edited")))
	f.install(must(f.catalog("2.0.0", []*crd{f.crd("Busy", "v2", "v1"), empty}).Resolve(catalog.Selection{
		Include: []string{"*"}, Overrides: catalog.Overrides{WebhookService: catalog.Service{Namespace: "elsewhere"}},
	}))(t))
	f.install(f.all("3.0.0", f.crd("Newer")))
	f.foreign(f.crd("Theirs"))
	f.foreign(f.crd("Unrelated"))
	for i := range 3 {
		f.put("Busy", fmt.Sprint("object", i), fields{})
	}
	f.put("Theirs", "one", fields{})
	added := props{Type: "string"}
	cat := f.tolerant("2.0.0", f.crd("Busy", "v2", "v1"), empty, f.crd("Absent"),
		with(f.crd("Edited"), "added", added), without(f.crd("Newer"), "color"), with(f.crd("Theirs"), "added", added))
	f.proxy.Take()

	status := must(crdset.ReadStatus(t.Context(), f.proxy.Config, cat))(t)
	owner, v1, none := "catalog "+f.group, []string{"v1"}, new(int64)
	lacks := []crdset.Finding{{Severity: crdset.Warning, Code: crdset.CodeLacks}}
	want := []crdset.CRDStatus{
		{Name: f.name("Busy"), Owner: owner, Objects: ptr.To(int64(3)), StoredVersions: []string{"v1", "v2"}, NeedsMigration: true, SpareVersions: 1},
		{Name: f.name("Edited"), Owner: owner, Objects: none, StoredVersions: v1, Stale: true, Findings: lacks},
		{Name: f.name("Empty"), Owner: owner, Objects: none, StoredVersions: v1},
		{Name: f.name("Newer"), Owner: owner, Objects: none, StoredVersions: v1},
		{Name: f.name("Orphan"), Owner: owner, Objects: none, StoredVersions: v1, Findings: []crdset.Finding{{Severity: crdset.Info}}},
		{Name: f.name("Theirs"), Owner: "field manager other-tool", Objects: ptr.To(int64(1)), StoredVersions: v1, Stale: true, Findings: lacks},
	}
	if diff := cmp.Diff(want, status.CRDs, cmpopts.IgnoreFields(crdset.CRDStatus{}, "Bytes", "Versions"), cmpopts.IgnoreFields(crdset.Finding{}, "Message"), cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
	busy, theirs := status.CRDs[0].Bytes, status.CRDs[5].Bytes
	if size := int64(len(must(json.Marshal(f.live("Busy")))(t))); busy < size || busy > size+100 { // a typed client drops the kind
		t.Errorf("a CRD of %d bytes is said to have %d", size, busy)
	}
	if status.Empty != 4 || status.Bytes-status.EmptyBytes != busy+theirs || status.EmptyBytes == 0 {
		t.Errorf("%d are empty, with %d of %d bytes", status.Empty, status.EmptyBytes, status.Bytes)
	}

	if all := must(crdset.ReadStatus(t.Context(), f.proxy.Config, nil))(t); len(all.CRDs) != 7 || all.Empty != 5 || all.CRDs[1].Stale {
		t.Errorf("with no catalog, got %+v", all)
	}
	if diff := cmp.Diff([]string{f.name("Busy"), f.name("Theirs")}, must(crdset.InUse(t.Context(), f.proxy.Config, cat))(t)); diff != "" {
		t.Error(diff)
	}
	f.wantNoWrites()
}

func TestACountThatCannotBeReadIsUnknown(t *testing.T) {
	f := newKubeFixture(t)
	set := f.resolve(f.tolerant("1.0.0", f.crd("Open"), f.crd("Secret")), "*")
	f.install(set)
	open := f.onObjects("list")
	open.Resources = []string{"opens"}
	f.become(f.onCRDs("get", "Open", "Secret"), open)

	status := must(crdset.ReadStatus(t.Context(), f.proxy.Config, set.Catalog()))(t)
	wantFinding(t, status.CRDs[1].Findings, crdset.Warning, "not allowed to list secrets."+f.group)
	if text := string(must(json.Marshal(status))(t)); status.Empty != 1 || !strings.Contains(text, `"objects":0`) || !strings.Contains(text, `"objects":null`) {
		t.Errorf("got %s", text)
	}
	_, err := crdset.InUse(t.Context(), f.proxy.Config, set.Catalog())
	wantError(t, err, crdset.ErrBlocked, f.name("Secret")+": blocked: whether it is in use is unknown")
	if _, err := crdset.ReadStatus(t.Context(), f.proxy.Config, nil); !apierrors.IsForbidden(err) {
		t.Errorf("with no catalog and no right to list CRDs, got %v", err)
	}
}

func TestAdoptingAndThenPruningKeepsWhatIsInUse(t *testing.T) {
	f := newFixture(t)
	crds := []*crd{f.crd("App"), f.crd("Base"), f.crd("Unused")}
	for _, c := range crds {
		f.foreign(c)
	}
	f.put("App", "precious", fields{"size": "large"})
	cat := f.catalog("1.0.0", crds, requires("App", "Base"))
	f.install(f.resolve(cat, "*"), crdset.WithAdopt())

	_, err := crdset.InUse(t.Context(), f.admin, f.catalog("1.0.0", crds))
	wantError(t, err, crdset.ErrBlocked, "edges are not known")
	inUse := f.resolve(cat, must(crdset.InUse(t.Context(), f.admin, cat))(t)...)
	f.wantActions(must(f.try(crdset.Prune, inUse))(t), actions{"unuseds": crdset.Delete})
	f.wantSpec("App", "v1", "precious", fields{"size": "large"})
}

func TestExportKeepsAWebhookAtItsURL(t *testing.T) {
	f := newFixture(t)
	cat := f.catalog("1.0.0", []*crd{withWebhook(f.crd("Widget"))})
	overrides := catalog.Overrides{WebhookURL: "https://127.0.0.1:9/convert"}
	f.install(must(cat.Resolve(catalog.Selection{Include: []string{"*"}, Overrides: overrides}))(t))
	selection, _, err := crdset.Export(t.Context(), f.admin, cat)
	if diff := cmp.Diff(overrides, selection.Overrides); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
