package integration_test

import (
	"regexp"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// hinted runs a command that must exit with this code, and returns what its first hint quotes.
func hinted(t *testing.T, code int, args string) string {
	t.Helper()
	got := run(t, args, "")
	match := regexp.MustCompile("(?m)^hint: [^`]*`(?:crdset )?([^`]*)`").FindStringSubmatch(got.Stderr)
	if got.Code != code || match == nil {
		t.Fatalf("crdset %s: exit %d, want %d and a hint\n%s%s", args, got.Code, code, got.Stdout, got.Stderr)
	}
	return match[1]
}

// wantSettled runs a command that must succeed, with no hint left.
func wantSettled(t *testing.T, args string) {
	t.Helper()
	if got := run(t, args, ""); got.Code != 0 || strings.Contains(got.Stderr, "hint:") {
		t.Fatalf("crdset %s: exit %d\n%s%s", args, got.Code, got.Stdout, got.Stderr)
	}
}

func withWebhook(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "webhook"}},
		},
	}
	return crd
}

func TestEveryHintSettlesItsRefusal(t *testing.T) {
	const next = " -c next.yaml --name widgets * "
	t.Run("data loss", func(t *testing.T) {
		narrowed(t)
		flag := hinted(t, 1, "install"+next)
		check(t, "consent for another CRD", outcome{1, "⋮", "⋮"}, run(t, "install"+next+"--allow-data-loss-for Gadget", ""))
		check(t, "consent for nothing", refusedInput(`…"Gizmo" matches nothing…`), run(t, "install"+next+"--allow-data-loss-for Gizmo", ""))
		wantSettled(t, "install"+next+flag)
	})
	t.Run("a stored version is dropped", func(t *testing.T) {
		scratch(t, files{
			"first.yaml":  crdFile(t, testcrd.New("a.example.com", "Widget", "v1")),
			"second.yaml": crdFile(t, testcrd.New("a.example.com", "Widget", "v2", "v1")),
			"next.yaml":   crdFile(t, testcrd.New("a.example.com", "Widget", "v2")),
		})
		c := newCluster(t)
		mustRun(t, "install -c first.yaml --name widgets *")
		c.create(t, "a.example.com", "Widget", `{"color": "red"}`)
		mustRun(t, "install -c second.yaml --name widgets *")
		wantSettled(t, hinted(t, 1, "install"+next)+next)
		wantSettled(t, "install"+next)
	})
	t.Run("someone else's CRD differs", func(t *testing.T) {
		narrowed(t)
		wider := testcrd.New("a.example.com", "Widget")
		testcrd.SpecFields(wider, 0)["shape"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		write(t, files{"next.yaml": crdFile(t, wider)})
		const other = " -c next.yaml --name other * "
		flag := hinted(t, 1, "install"+other)
		check(t, "another owner", outcome{1, "⋮", "⋮"}, run(t, "plan"+other+"--adopt-from kubectl", ""))
		check(t, "no such owner", refusedInput("…salt…"), run(t, "plan"+other+"--adopt-from salt", ""))
		wantSettled(t, "plan"+other+"--adopt-from catalog:widgets")
		wantSettled(t, "install"+other+flag)
	})
	t.Run("someone else's CRD is to be removed", func(t *testing.T) {
		scratch(t, nil)
		c := newCluster(t)
		if _, err := c.client().Create(t.Context(), testcrd.New("messaging.example.com", "Topic"), metav1.CreateOptions{FieldManager: "script"}); err != nil {
			t.Fatal(err)
		}
		mustRun(t, hinted(t, 1, "remove -c catalog Topic --yes")+" -c catalog")
		wantSettled(t, "remove -c catalog Topic --yes")
		c.wantCRDs(t, "projects")
	})
	t.Run("what is to be pruned is not adopted, or has objects", func(t *testing.T) {
		scratch(t, nil)
		c := newCluster(t)
		mustRun(t, "install -c catalog Topic Key --name other")
		c.create(t, "messaging.example.com", "Topic", "{}")
		const prune = "prune -c catalog --yes "
		write(t, files{"FILE": mustRun(t, hinted(t, 0, prune)+" -c catalog")})
		wantSettled(t, "install --adopt -f FILE -c catalog")
		wantSettled(t, prune+hinted(t, 1, prune+"--dry-run"))
		c.wantCRDs(t, "projects", "topics")
	})
	t.Run("a newer version's CRD is to be removed", func(t *testing.T) {
		scratch(t, nil)
		newCluster(t)
		mustRun(t, "install -c catalog Topic")
		const remove = "remove -c catalog Topic --catalog-version 0.9.0 --yes "
		wantSettled(t, remove+hinted(t, 1, remove))
	})
	t.Run("a webhook has no CA", func(t *testing.T) {
		c := newCluster(t)
		scratch(t, files{"next.yaml": crdFile(t, withWebhook(testcrd.New("a.example.com", "Widget"))), "FILE": string(c.Config.CAData)})
		const install = "install" + next + "--webhook-url https://127.0.0.1:1/convert "
		wantSettled(t, install+hinted(t, 0, install))
		if got := c.crds(t)[0].Spec.Conversion.Webhook.ClientConfig; string(got.CABundle) != string(c.Config.CAData) || *got.URL != "https://127.0.0.1:1/convert" {
			t.Errorf("the webhook is at %s, with the CA %q", *got.URL, got.CABundle)
		}
		wantSettled(t, "verify"+next)
	})
	t.Run("a CRD is too large", func(t *testing.T) {
		large := testcrd.New("a.example.com", "Widget")
		large.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = strings.Repeat("long", 1<<20)
		scratch(t, files{"next.yaml": crdFile(t, large)})
		newCluster(t)
		mustRun(t, hinted(t, 1, "install"+next)+" -c next.yaml --name widgets --out small.zip")
		wantSettled(t, "install -c small.zip *")
	})
	t.Run("rights are missing", func(t *testing.T) {
		scratch(t, nil)
		c := newKubeCluster(t)
		user := testcluster.Identity(t, c.direct)
		install := "install -c catalog sql --kubeconfig " + testcluster.Kubeconfig(t, testproxy.New(t, user).Config)
		var role rbacv1.ClusterRole
		if err := yaml.Unmarshal([]byte(mustRun(t, hinted(t, 1, install)+" -c catalog sql")), &role); err != nil {
			t.Fatal(err)
		}
		testcluster.Grant(t, c.direct, user, role.Rules...)
		wantSettled(t, install)
	})
	t.Run("the catalog has no name", func(t *testing.T) {
		scratch(t, nil)
		newCluster(t)
		const install = "install -c catalog/core.yaml * "
		wantSettled(t, install+hinted(t, 2, install))
	})
}

func TestWebhookFlagsAreChecked(t *testing.T) {
	ca := string(newCluster(t).Config.CAData)
	scratch(t, files{
		"hook.yaml": crdFile(t, withWebhook(testcrd.New("a.example.com", "Widget"))),
		"ca.crt":    ca, "base64": "LS0tLS1CRUdJTg==", "empty": "",
		"windows.crt": "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n"),
		"both.pem":    ca + "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n",
	})
	const render = "render yaml -c hook.yaml * "
	clean := mustRun(t, render+"--ca-file ca.crt")
	runSteps(t, []step{
		{name: "a CA is rendered", args: render + "--ca-file ca.crt", want: ok("⋮… caBundle: LS0t…\n⋮")},
		{name: "a URL wins over a file's Service", args: render + "--webhook-url https://127.0.0.1/convert -f -",
			stdin: "overrides: {webhookService: {namespace: ops}}", want: ok("⋮… url: …https://127.0.0.1/convert…\n⋮")},
		{name: "no https", args: render + "--webhook-url http://127.0.0.1", want: refusedInput("…https…")},
		{name: "no file", args: render + "--ca-file missing", want: refusedInput("--ca-file: open missing: …")},
		{name: "an empty file", args: render + "--ca-file empty", want: refusedInput("--ca-file: empty: …; give PEM, …")},
		{name: "base64", args: render + "--ca-file base64", want: refusedInput("--ca-file: base64: …; give PEM, …")},
		{name: "a key beside the certificate stays out", args: render + "--ca-file both.pem", want: ok(clean)},
		{name: "as Windows saves it", args: render + "--ca-file windows.crt", want: ok(clean)},
	})
}
