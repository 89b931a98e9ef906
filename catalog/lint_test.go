package catalog_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/crdset/go-crdset/catalog"
)

const twoVersions = "        properties: {colour: {type: string}, size: {type: string}}\n" +
	"  - {name: v0, served: true, schema: {openAPIV3Schema: {type: object}}}\n"

// What Lint calls invalid is put to a real server in the folder integration.
func TestLintFindsTheSameInFilesAndInTheirPack(t *testing.T) {
	sound := crd("net.io", "Network") + crd("core.io", "Project")
	sized := func(kib int) string { return edit(widget, "Größe 📦", strings.Repeat("x", kib<<10)) }
	external := "vpcNetworkRef: {type: object, properties: {external: {type: string, description: The `selfLink` field of a `VPCNetwork` resource.}, " +
		"name: {type: string}, namespace: {type: string}}}"
	for _, tc := range []struct {
		name, config, crds string
		want               []string
	}{
		{name: "a sound catalog", config: "groups: [{name: a, crds: net.io}]\ndependencies: [{from: a, requires: core.io}]"},
		{name: "a collision in an API group", crds: edit(crd("net.io", "Subnet"), "plural:", "shortNames: [network], plural:"), want: []string{
			"error name-collision: networks.net.io and subnets.net.io claim the same name (network), and the server accepts only the first; rename the others"}},
		{name: "a kind that is another's list kind", crds: crd("net.io", "NetworkList"), want: []string{
			"error name-collision: networklists.net.io and networks.net.io claim the same name (NetworkList), and the server accepts only the first; rename the others"}},
		{name: "a collision across groups is one line", crds: crd("a.io", "Network") + crd("b.io", "Network"), want: []string{
			"warning ambiguous-name: `kubectl get networks` (also network) is ambiguous; use networks.a.io or networks.b.io or networks.net.io"}},
		{name: "errors come first", crds: edit(widget, "type: object", "tpye: object"), want: []string{
			"error invalid: widgets.example.com: the server would refuse it: spec.versions[0].schema.openAPIV3Schema.type: Required value: must not be empty at the root",
			"warning unknown-field: widgets.example.com: unknown field spec.versions[0].schema.openAPIV3Schema.tpye; " +
				"it is sent as it is, and a server that does not know it refuses or drops it"}},
		{name: "versions that differ, and are accepted", config: "acceptLossyVersions: example.com", crds: widget + twoVersions, want: []string{
			"info lossy-versions: widgets.example.com: colour: v0 lacks it and there is no conversion webhook, so a write through v0 erases it (also size); " +
				"the catalog accepts that"}},
		{name: "versions that differ, with a webhook", crds: withWebhook("") + twoVersions},
		{name: "versions that differ, and one served", crds: widget + edit(twoVersions, "served: true", "served: false")},
		{name: "large", crds: sized(1200)},
		{name: "near the size limit", crds: sized(1300), want: []string{
			"warning size: widgets.example.com: 1300 KiB is near etcd's default limit of 1536 KiB; pack the catalog without descriptions"}},
		{name: "above it", crds: sized(1600), want: []string{
			"error size: widgets.example.com: 1600 KiB is above etcd's default limit of 1536 KiB; pack the catalog without descriptions"}},
		{name: "dead groups", config: "groups: [{name: a}, {name: b, crds: example.com}]", crds: edit(widget, "served: true", "served: false"), want: []string{
			"warning dead-group: group a: it holds no CRD that serves a version; fill it or remove it",
			"warning dead-group: group b: it holds no CRD that serves a version; fill it or remove it"}},
		{name: "a stale deprecation", config: "version: 2.0.0\ngroups: [{name: a, crds: net.io, default: true, deprecated: {replacedBy: Projetc, removedIn: 2.0}}]", want: []string{
			"warning dead-group: group a: it is deprecated and a default, so every user is warned; drop `default`",
			`warning dead-group: group a: replacedBy: "Projetc" matches nothing in the catalog; did you mean projects.core.io?`,
			"warning dead-group: group a: it was to be removed in 2.0; remove it, or move that version"}},
		{name: "dead edges", config: "dependencies: [{from: net.io, requires: net.io}, {from: core.io, ignore: net.io, needs: net.io/v1/Network}]", want: []string{
			"warning dead-edge: dependency from net.io: it leads to no other CRD; give it a target, or remove it",
			"warning dead-edge: dependency from core.io: net.io/v1/Network is in this catalog, and `needs` never installs; use `requires`",
			"warning dead-edge: dependency from core.io: no inferred edge leads to net.io; remove it from `ignore`"}},
		{name: "a reference with two meanings", crds: crd("a.cloud.io", "VPCNetwork") + crd("b.cloud.io", "VPCNetwork") + crd("c.cloud.io", "Disk", external), want: []string{
			"warning ambiguous-name: `kubectl get vpcnetworks` (also vpcnetwork) is ambiguous; use vpcnetworks.a.cloud.io or vpcnetworks.b.cloud.io",
			"info ambiguous-reference: disks.c.cloud.io: spec.vpcNetworkRef could refer to vpcnetworks.a.cloud.io, vpcnetworks.b.cloud.io, " +
				"so it gives no edge; declare the right one under dependencies"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			loaded := load(t, files{"catalog.yaml": tc.config, "a.yaml": tc.crds + sound})
			equal(t, "files", tc.want, lines(loaded.Lint()))
			equal(t, "pack", tc.want, lines(open(t, packed(t, loaded)).Lint()))
		})
	}
}

func TestLintListsAHundredFaultsOfOneCRD(t *testing.T) {
	var untyped []string
	for i := range 130 {
		untyped = append(untyped, fmt.Sprintf("f%d: {}", i))
	}
	findings := lines(load(t, files{"a.yaml": crd("net.io", "Network", untyped...)}).Lint())
	equal(t, "the last", []string{"error invalid: networks.net.io: the server would refuse it: spec: it has 30 more faults"}, findings[100:])
}

func TestVersionsThatDifferWithNoWebhookFailLintAndPack(t *testing.T) {
	const want = "lossy-versions: widgets.example.com: colour: v0 lacks it and there is no conversion webhook, so a write through v0 erases it (also size); " +
		"add a conversion webhook, give the versions the same fields, serve only the storage version, or list the CRD under `acceptLossyVersions` in catalog.yaml"
	cat := load(t, files{"catalog.yaml": "acceptLossyVersions: net.io", "a.yaml": widget + twoVersions + crd("net.io", "Network")})
	equal(t, "lint", []string{"error " + want}, lines(cat.Lint()))
	_, err := cat.Pack()
	equal(t, "pack", want, message(err))
	equal(t, "its code", true, errors.Is(err, catalog.RuleLossyVersions))
}

func TestLintRefusesARetiredPathThatTurnsTheGuardOff(t *testing.T) {
	crds := crd("a.io", "Run", "size: {type: string}", "free: {type: object, x-kubernetes-preserve-unknown-fields: true}",
		"a.b: {type: array, items: {type: object, additionalProperties: {type: object}}}")
	for path, refused := range map[string]bool{
		"spec": true, "*": true, "spec.free": true, "spec.a.b": true, "spec.a.b[]": true, "spec.a.b[].*": true,
		"status": false, "spec.gone": false, "spec.size": false, "spec.free.*": false, "spec.freer": false, "spec.a.b[].*.gone": false,
	} {
		findings := load(t, files{"catalog.yaml": "retired: [{crds: a.io, fields: '" + path + "'}]", "a.yaml": crds}).Lint()
		equal(t, path, refused, len(findings) == 1 && findings[0].Severity == catalog.Error && findings[0].Code == catalog.RuleRetired)
	}
}
