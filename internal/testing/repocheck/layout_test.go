package repocheck

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const testSupport = "./internal/testing"

func TestEveryPackageIsInOneOfTheTopFolders(t *testing.T) {
	folders := []string{
		"./graph", "./catalog", "./crdset", "./discovery", "./cmd/crdset", "./examples",
		"./internal/crd", "./internal/gateseam", "./internal/watches", "./internal/input", "./internal/kubeapi", "./internal/outdir", "./internal/localcluster", testSupport,
	}
	for name := range linked(t) {
		if !slices.ContainsFunc(folders, func(folder string) bool { return within(name, folder) }) {
			t.Errorf("%s has no place in the layout", name)
		}
	}
}

func TestSharedPackagesLinkNoPublicPackage(t *testing.T) {
	for name, deps := range linked(t) {
		if !within(name, "./internal") || within(name, testSupport) {
			continue
		}
		if i := slices.IndexFunc(deps, isPublic); i >= 0 {
			t.Errorf("%s links %s", name, deps[i])
		}
	}
}

func TestOnlyTestsLinkTestSupport(t *testing.T) {
	for name, deps := range linked(t) {
		i := slices.IndexFunc(deps, func(dep string) bool { return within(dep, testSupport) })
		if i >= 0 && !within(name, testSupport) {
			t.Errorf("%s links %s", name, deps[i])
		}
	}
}

// The groups crd and input are exempt: their members stay together for the reader's sake.
func TestAPackageWithOneUserLivesUnderIt(t *testing.T) {
	users := map[string][]string{}
	for name, imports := range listPackages(t, ".Imports") {
		for _, imported := range imports {
			users[imported] = append(users[imported], name)
		}
	}
	for name, users := range users {
		shared := within(name, "./internal") && strings.Count(name, "/") == 2
		if shared && len(users) == 1 {
			t.Errorf("only %s imports %s, so it belongs under that package", users[0], name)
		}
	}
}

func TestTheArchitecturePageMapsEveryPublicPackage(t *testing.T) {
	page := read(t, root+"/docs/architecture.md")
	for _, name := range slices.Sorted(maps.Keys(linked(t))) {
		if folder := strings.TrimPrefix(name, "./"); isPublic(name) && !strings.Contains(page, "| `"+folder+"` |") {
			t.Errorf("the architecture page has no row for %s", folder)
		}
	}
}
