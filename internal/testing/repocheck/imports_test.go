package repocheck

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/crdset/go-crdset/"

// linked returns all that each of the module's packages links, tests aside.
func linked(t *testing.T) map[string][]string {
	t.Helper()
	return listPackages(t, ".Deps")
}

// listPackages returns a field of `go list` for each package. This module's are named from its root: ./graph.
func listPackages(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-C", root, "-f", `{{.ImportPath}} {{join `+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		names := strings.Fields(line)
		packages[names[0]] = names[1:]
	}
	return packages
}

func isPublic(name string) bool {
	return strings.HasPrefix(name, "./") && !strings.Contains(name, "/internal/") && !strings.HasSuffix(name, "/integration") &&
		!strings.HasPrefix(name, "./examples/") && !strings.HasPrefix(name, "./cmd/")
}

// within reports whether a package is the folder, or lies below it.
func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

func TestPublicPackagesKeepToTheirLayer(t *testing.T) {
	allowed := map[string][]string{
		"./graph":                   {},
		"./catalog":                 {"./graph"},
		"./crdset":                  {"./catalog", "./graph", "./discovery"},
		"./crdset/render":           {"./catalog", "./graph"}, // graph comes with catalog
		"./crdset/ctrlinstall":      {"./catalog", "./graph", "./crdset", "./discovery", "./discovery/ctrlgate"},
		"./crdset/ondemand":         {"./catalog", "./graph", "./crdset", "./discovery"},
		"./discovery":               {},
		"./discovery/discoverytest": {},
		"./discovery/ctrlgate":      {"./discovery"},
		"./internal/localcluster":   {},
	}
	for name, deps := range linked(t) {
		may, listed := allowed[name]
		if isPublic(name) && !listed {
			t.Errorf("%s is public, and has no place in the layout", name)
		}
		for _, dep := range deps {
			if listed && isPublic(dep) && !slices.Contains(may, dep) {
				t.Errorf("%s links %s", name, dep)
			}
		}
	}
}

func TestHeavyDependenciesStayWhereTheyBelong(t *testing.T) {
	packages := linked(t)
	withServer := []string{
		"./internal/localcluster", "./internal/testing", "./examples/quickstart", "./examples/gating",
	}
	for _, rule := range []struct {
		prefix string
		only   []string
	}{
		{"go.etcd.io/", withServer},
		{"k8s.io/apiserver/pkg/server", withServer},
		{"sigs.k8s.io/controller-runtime", []string{"./discovery/ctrlgate", "./crdset/ctrlinstall", "./internal/watches", "./discovery/internal/toys", "./examples/operator"}},
		// The API server's CEL packages link cobra, so what judges objects has both.
		{"github.com/spf13/cobra", append([]string{"./cmd/crdset", "./crdset", "./examples/operator"}, withServer...)},
		{"github.com/google/cel-go", append([]string{"./crdset", "./cmd/crdset", "./examples/operator"}, withServer...)},
	} {
		var users []string
		for name, deps := range packages {
			if slices.ContainsFunc(deps, func(dep string) bool { return strings.HasPrefix(dep, rule.prefix) }) {
				users = append(users, name)
			}
		}
		if !slices.Contains(users, rule.only[0]) {
			t.Errorf("%s no longer links %s, so this rule is out of date", rule.only[0], rule.prefix)
		}
		strays := slices.DeleteFunc(users, func(name string) bool {
			return slices.ContainsFunc(rule.only, func(folder string) bool { return within(name, folder) })
		})
		if len(strays) > 0 {
			t.Errorf("%s is linked by %v", rule.prefix, strays)
		}
	}
	for name, prefix := range map[string]string{"./graph": "k8s.io/", "./catalog": "k8s.io/client-go/rest", "./crdset/render": "k8s.io/client-go/rest"} {
		if i := slices.IndexFunc(packages[name], func(dep string) bool { return strings.HasPrefix(dep, prefix) }); i >= 0 {
			t.Errorf("%s links %s", name, packages[name][i])
		}
	}
}

func TestExamplesUseOnlyWhatAUserCan(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Imports " "}}`, module+"examples/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(string(out), module, "./")) {
		if strings.HasPrefix(name, "./") && !isPublic(name) && name != "./internal/localcluster" && !within(name, "./examples") {
			t.Errorf("an example imports %s", name)
		}
	}
}

// An operator's go.sum has the modules of the tests of every package that it links.
func TestNoLinkedPackageHasATestThatLinksTheServer(t *testing.T) {
	deps, isLinked := linked(t), map[string]bool{}
	for name := range deps {
		for _, dep := range append(deps[name], name) {
			isLinked[dep] = isLinked[dep] || isPublic(name) || name == "./cmd/crdset" // which is its go tool
		}
	}
	for _, field := range []string{".TestImports", ".XTestImports"} {
		for name, imports := range listPackages(t, field) {
			linksServer := func(imported string) bool {
				return slices.Contains(append(deps[imported], imported), "./internal/localcluster")
			}
			if i := slices.IndexFunc(imports, linksServer); i >= 0 && isLinked[name] {
				t.Errorf("the tests of %s import %s; move them to an integration folder", name, imports[i])
			}
		}
	}
}
