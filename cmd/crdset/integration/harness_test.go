// These tests run the command as a user does. They stand apart from it, so that an operator which
// has the command as a Go tool does not get an API server in its go.sum.
package integration_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/cmd/crdset/internal/cli"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// asCommand makes the test binary the crdset command, for tests that need a process.
const asCommand = "CRDSET_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cli.Main())
	}
	// No test may find the user's cluster, or the pod's.
	if err := errors.Join(os.Setenv("KUBECONFIG", os.DevNull), os.Unsetenv("KUBERNETES_SERVICE_HOST")); err != nil {
		panic(err)
	}
	testcluster.Main(m)
}

// files maps paths to contents.
type files map[string]string

// scratch moves the test to a new folder that holds the sample as ./catalog, and these files.
func scratch(t *testing.T, more files) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "catalog"), os.DirFS("../../../examples/quickstart/catalog")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	write(t, more)
}

func write(t *testing.T, contents files) {
	t.Helper()
	for path, text := range contents {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// crdFile returns a file that holds these CRDs.
func crdFile(t *testing.T, crds ...*apiextensionsv1.CustomResourceDefinition) (text string) {
	t.Helper()
	for _, crd := range crds {
		data, err := yaml.Marshal(crd)
		if err != nil {
			t.Fatal(err)
		}
		text += "---\n" + string(data)
	}
	return text
}

// outcome is what a user sees of a run. In a wanted outcome, … stands for any text in one
// line, and ⋮ for any lines.
type outcome struct {
	Code           int
	Stdout, Stderr string
}

// step is one run of the command.
type step struct {
	name string
	// args are split at spaces, and '' is an empty one.
	args, stdin string
	want        outcome
}

func ok(stdout string) outcome { return outcome{Stdout: stdout} }

func failed(message string) outcome { return outcome{Code: 1, Stderr: "error: " + message + "\n"} }

func refusedInput(message string) outcome {
	return outcome{Code: 2, Stderr: "error: " + message + "\n"}
}

func refusedUsage(command, message string) outcome {
	return refusedInput(message + "\nSee '" + strings.TrimSpace("crdset "+command) + " --help'.")
}

func run(t *testing.T, args, stdin string) outcome {
	t.Helper()
	words := strings.Fields(args)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "''", "")
	}
	var stdout, stderr strings.Builder
	began := time.Now()
	code := cli.Run(t.Context(), words, strings.NewReader(stdin), &stdout, &stderr)
	return outcome{code, stdout.String(), withoutTimings(stderr.String(), began)}
}

// slowRun is the length from which the manual says that a run tells what it waits for.
const slowRun = 5 * time.Second

var timings = regexp.MustCompile(`(?m)^(at most for one CRD:|the throttle settled at|[a-z]+ing: \d+ of |waiting \S+: |retry[: ]).*\n`)

// withoutTimings drops the lines in which a run says how far it is and where its time went, if it was slow enough to
// have them. On a busy machine any run can be.
func withoutTimings(stderr string, began time.Time) string {
	if time.Since(began) <= slowRun {
		return stderr
	}
	return timings.ReplaceAllString(stderr, "")
}

// mustRun is for a test's set-up. It returns the standard output.
func mustRun(t *testing.T, args string) string {
	t.Helper()
	got := run(t, args, "")
	if got.Code != 0 {
		t.Fatalf("crdset %s: exit %d\n%s", args, got.Code, got.Stderr)
	}
	return got.Stdout
}

// runSteps runs them in order, in the test's folder and on its cluster.
func runSteps(t *testing.T, steps []step) {
	t.Helper()
	for _, s := range steps {
		t.Run(s.name, func(t *testing.T) { check(t, "crdset "+s.args, s.want, run(t, s.args, s.stdin)) })
	}
}

func check(t *testing.T, what string, want, got outcome) {
	t.Helper()
	// A table is easier to read in a test if it starts on a line of its own.
	want.Stdout, want.Stderr = strings.TrimPrefix(want.Stdout, "\n"), strings.TrimPrefix(want.Stderr, "\n")
	got.Stdout, got.Stderr = elide(got.Stdout, want.Stdout), elide(got.Stderr, want.Stderr)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// elide returns the pattern if the text fits it, and else the text.
func elide(text, pattern string) string {
	expression := strings.NewReplacer("…", ".*", "⋮", `(?:.*\n)*`).Replace(regexp.QuoteMeta(pattern))
	if regexp.MustCompile(`\A` + expression + `\z`).MatchString(text) {
		return pattern
	}
	return text
}

// decode reads a run's JSON, which must be all of its standard output.
func decode[T any](t *testing.T, got outcome) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(got.Stdout), &value); err != nil {
		t.Fatalf("%v in:\n%s\n%s", err, got.Stdout, got.Stderr)
	}
	return value
}
