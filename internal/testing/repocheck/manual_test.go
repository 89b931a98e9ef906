package repocheck

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testshell"
)

const (
	root          = "../../.."
	readme        = root + "/README.md"
	sampleCatalog = root + "/examples/quickstart/catalog"
)

func TestMain(m *testing.M) { testshell.Main(m) }

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func docPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("no pages: ", err)
	}
	return pages
}

// blocks returns a page's fenced blocks of one language.
func blocks(t *testing.T, page, language string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(read(t, page), -1) {
		found = append(found, match[1])
	}
	return found
}

func withSample(t *testing.T, s testshell.Shell) testshell.Shell {
	t.Helper()
	if err := os.CopyFS(s.Path("catalog"), os.DirFS(sampleCatalog)); err != nil {
		t.Fatal(err)
	}
	return s
}

// atRoot runs Go in the checkout, with the caller's caches and no cluster.
func atRoot(t *testing.T) testshell.Shell {
	return testshell.Shell{T: t, Dir: root, Env: append(os.Environ(), "KUBECONFIG="+os.DevNull)}
}

// Blocks marked sh run here, in order, on an empty cluster. Those marked bash are for a checkout.
func TestTheManualsCommandsRun(t *testing.T) {
	for _, page := range docPages(t) {
		scripts := blocks(t, page, "sh")
		if len(scripts) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			s := withSample(t, testshell.New(t, testcluster.FreshKube(t)))
			for _, script := range scripts {
				if strings.HasPrefix(script, "go run ") {
					atRoot(t).Run(script)
				} else {
					s.Run(script)
				}
			}
		})
	}
}

func TestTheReadmeShowsRealOutput(t *testing.T) {
	s := withSample(t, testshell.New(t, nil))
	for language, got := range map[string]string{
		"text":    atRoot(t).Run("go run ./examples/quickstart"),
		"mermaid": s.Run("crdset graph -c catalog sql -o mermaid"),
	} {
		if diff := cmp.Diff(blocks(t, readme, language)[0], got); diff != "" {
			t.Errorf("the first %s block (-README +real):\n%s", language, diff)
		}
	}
}

var plainErrorCheck = regexp.MustCompile(`if err != nil \{\n[^\n]*\n\}\n`)

// gist is code without its spacing and its plain error checks, which a snippet may leave out.
func gist(code string) string {
	var text strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			text.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return plainErrorCheck.ReplaceAllString(text.String(), "")
}

func TestTheManualsGoIsTakenFromCodeThatCompiles(t *testing.T) {
	sources := []string{gist(readmeProgram(t))} // which TestUseFromAnotherModule builds
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			sources = append(sources, gist(read(t, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range append(docPages(t), readme) {
		for _, snippet := range blocks(t, page, "go") {
			if want := gist(snippet); !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, want) }) {
				t.Errorf("%s: no Go file has\n%s", page, snippet)
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w -]`)
	fenced := regexp.MustCompile("(?ms)^```.*?^```")
	for _, page := range append(docPages(t), readme) {
		if page != readme && !strings.Contains(read(t, readme), "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			}
			isHeading := func(line string) bool {
				title := strings.ToLower(strings.TrimLeft(line, "# "))
				return strings.HasPrefix(line, "#") && strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-") == match[2]
			}
			if match[2] != "" && !slices.ContainsFunc(strings.Split(read(t, target), "\n"), isHeading) {
				t.Errorf("%s: %s has no heading %s", page, target, match[2])
			}
		}
	}
}
