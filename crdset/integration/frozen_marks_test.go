package integration_test

import (
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// Live CRDs carry this text, so every later release must read it. Never change it.
const frozenMarks = `{"metadata": {"annotations": {
	"crdset.io/change": "k3v7q2ma/2",
	"crdset.io/proven": "k3v7q2ma ~z5c2w6hd",
	"crdset.io/removed": "spec.color\nstatus.items[].id",
	"crdset.io/installation": "system:serviceaccount:ops:manager",
	"crdset.io/clients": "{\"v1\":[\"helm\",\"kubectl\"]}",
	"crdset.io/migration": "{\"generation\":2,\"left\":[\"default/left\"]}"}}}`

func TestTheMarksOfProofsRemovalsAndMigrationsAreFrozen(t *testing.T) {
	f := newFixture(t)
	widget := func(versions ...string) *crd { return without(f.crd("Widget", versions...), "color") }
	f.install(f.all("1.0.0", widget("v1")))
	second := f.all("2.0.0", widget("v2", "v1"))
	f.install(second)
	for _, name := range []string{"left", "done"} {
		must(f.applyAs("user", "Widget", "v2", name, fields{"size": "large"}))(t)
	}
	f.edit("Widget", frozenMarks)

	must(f.try(crdset.Verify, f.all("1.0.0", f.crd("Widget"))))(t) // it does without the removed field
	labelled := f.overridden("2.0.0", catalog.Overrides{Labels: map[string]string{"team": "b"}}, "*", widget("v2", "v1"))
	wantFinding(t, f.install(labelled, crdset.WithInstallation("other")).CRDs[0].Findings, crdset.Warning, "system:serviceaccount:ops:manager")

	f.proxy.Take()
	must(f.try(crdset.Migrate, second))(t)
	requests, patched := f.proxy.Take(), map[string]bool{}
	for _, write := range testproxy.Writes(requests) {
		if _, name, isObject := strings.Cut(write.Path, "/widgets/"); isObject {
			patched[name] = true
		}
	}
	if watches(requests) > 0 || len(patched) != 1 || !patched["left"] {
		t.Errorf("the records were not heeded: %d watches, and patches of %v", watches(requests), patched)
	}
	wantFinding(t, f.install(f.all("3.0.0", widget("v2"))).CRDs[0].Findings, crdset.Warning, "helm, kubectl wrote this version")
}
