package integration_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestLongReportShowsWhatMatters(t *testing.T) {
	var steady []*apiextensionsv1.CustomResourceDefinition
	for i := range 30 {
		steady = append(steady, testcrd.New("a.example.com", fmt.Sprintf("Steady%d", i)))
	}
	first, next := testcrd.New("a.example.com", "Widget"), testcrd.New("a.example.com", "Widget")
	for i := range 8 {
		field := fmt.Sprintf("field%d", i)
		testcrd.SpecFields(first, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		testcrd.SpecFields(next, 0)[field] = apiextensionsv1.JSONSchemaProps{Type: "string", MaxLength: ptr.To(int64(5))}
	}
	scratch(t, files{"first.yaml": crdFile(t, steady...) + crdFile(t, first), "next.yaml": crdFile(t, steady...) + crdFile(t, next)})
	newCluster(t)
	mustRun(t, "install -c first.yaml --name widgets *")
	const plan = "plan -c next.yaml --name widgets *"
	check(t, plan, ok(`
CRD                    ACTION  REASON
widgets.a.example.com  update  …
info: maxLength…; 8 places in 1 CRD, …
⋮31 CRDs: 30 unchanged, 1 update
`), run(t, plan, ""))

	check(t, "with --all", ok("CRD …\n"+strings.Repeat("steady…\n", 30)+"widgets…\nwidgets.a.example.com\n"+
		strings.Repeat("  info: v1 spec.field…\n", 8)+"31 CRDs: …\n"), run(t, plan+" --all", ""))

	var findings []int
	for _, crd := range decode[report](t, run(t, plan+" -o json", "")).CRDs {
		findings = append(findings, len(crd.Findings))
	}
	if diff := cmp.Diff(append(make([]int, 30), 8), findings); diff != "" {
		t.Errorf("findings of each CRD in JSON (-want +got):\n%s", diff)
	}
}

func TestATroubleThatAllShareIsSpelledOutForAFew(t *testing.T) {
	scratch(t, nil)
	newCluster(t).Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch {
			testproxy.Fail(w, http.StatusBadRequest, "denied "+r.URL.Path)
			return
		}
		next.ServeHTTP(w, r)
	})
	write(t, files{"empty.yaml": "name: flat"})
	const install = "install -c catalog --catalog-file empty.yaml * --no-recommends"
	for args, want := range map[string]int{install: 5, install + " --all": 16} {
		got := run(t, args, "")
		if strings.Count(got.Stderr, "denied") != want || !strings.HasSuffix(got.Stderr, "error: 16 CRDs failed\n") {
			t.Errorf("%s: want %d errors, and the count of all:\n%s", args, want, got.Stderr)
		}
	}
}
