package catalog_test

import "testing"

func TestWhatIsDeprecatedStillWorksAndWarns(t *testing.T) {
	f := cloud(`tolerant: true
groups:
- {name: secrets, crds: vault.io, aliases: kms, deprecated: {message: It is retired., replacedBy: core.io, removedIn: 3.0.0}}
- {name: vms, crds: compute.io, deprecated: {replacedBy: compute}}
- {name: compute, crds: compute.io}
`)
	const old = "name: v1, deprecated: true, deprecationWarning: use Topic,"
	version := func(served string) string { return "  - {name: v2, served: " + served + ", storage: false}\n" }
	f["old.yaml"] = edit(crd("old.io", "Queue"), "name: v1,", old) + version("false") + edit(crd("old.io", "Topic"), "name: v1,", old) + version("true")
	cat := load(t, f)
	retired := []string{"warning deprecated: group secrets: deprecated, to be removed in 3.0.0; use core.io. It is retired."}
	for _, tc := range []struct {
		name, selection string
		want            []string
	}{
		{"by name", "include: secrets", retired},
		{"by alias", "include: kms", retired},
		{"a member that a dependency brings", "include: sql.io/Server", retired},
		{"excluded", "{include: [secrets, core.io], exclude: secrets}", nil},
		{"an old name for CRDs that live on", "include: vms", []string{"warning deprecated: group vms: deprecated; use compute"}},
		{"their new name", "include: compute", nil},
		{"every served version", "include: old.io/Queue", []string{"warning deprecated: queues.old.io: every served version is deprecated: use Topic"}},
		{"one version of two", "include: old.io/Topic", nil},
	} {
		equal(t, tc.name, tc.want, lines(resolve(t, cat, selection(t, tc.selection)).Notes()))
	}
}
