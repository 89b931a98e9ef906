package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/cmd/crdset/internal/cli"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

// hostile would retitle a terminal, clear it twice, overwrite the line and reverse what follows.
const hostile = "\x1b]0;title\a\x1b[2J\u009b2J\r\u202eMARK"

func TestTextFromFilesAndServersStaysText(t *testing.T) {
	quoted, err := json.Marshal(hostile)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer("\u009b", `\u009b`, "\u202e", `\u202e`).Replace(string(quoted))
	widget := testcrd.New("a.example.com", "Widget")
	testcrd.SpecFields(widget, 0)[hostile+"Ref"] = apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{
		"group": {Type: "string", Default: &apiextensionsv1.JSON{Raw: []byte(`"a.example.com"`)}},
		"kind":  {Type: "string", Default: &apiextensionsv1.JSON{Raw: []byte(`"Gadget"`)}},
		"name":  {Type: "string"},
	}}
	widgetJSON, err := json.Marshal(widget)
	if err != nil {
		t.Fatal(err)
	}
	scratch(t, files{
		"odd/widget.json":  string(widgetJSON),
		"odd/gadget.yaml":  crdFile(t, testcrd.New("a.example.com", "Gadget")),
		"odd/catalog.yaml": fmt.Sprintf("groups:\n  - {name: old, crds: [a.example.com], description: %s, deprecated: {message: %[1]s}}\n", text),
		"key.yaml":         text + ": 1\n",
	})
	newCluster(t).Intercept(denyKeyRings(hostile))
	for _, args := range []string{
		"list -c odd", "resolve -c odd old", "resolve -c odd Widget", "resolve -c odd Widget -o json", "why Gadget -c odd --include Widget",
		"render yaml -c odd Widget",
		"resolve -c catalog -f key.yaml", "resolve -c \x1b[2JMARK", "--\x1b[2JMARK",
		"install -c catalog KeyRing", "install -c catalog KeyRing -o json",
	} {
		got := run(t, args, "")
		shown := got.Stdout + got.Stderr
		if strings.ContainsAny(shown, "\x1b\a\u009b\r\u202e") || !strings.Contains(shown, "MARK") {
			t.Errorf("%q printed %q; want the text, with its codes escaped", args, shown)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestOutputThatIsLostIsAFailure(t *testing.T) {
	scratch(t, nil)
	for _, args := range []string{"list", "resolve -o name", "resolve -o json", "graph", "render yaml"} {
		var stderr strings.Builder
		code := cli.Run(t.Context(), strings.Fields(args+" -c catalog"), strings.NewReader(""), fullDisk{}, &stderr)
		check(t, args, failed("…disk full"), outcome{Code: code, Stderr: stderr.String()})
	}
}
