package integration_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/internal/testing/corpus"
)

func TestWritingAnObjectOnceGetsAChangedDefaultPast(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	release := func(keywords string) *crd {
		return c.with(parse[props]("type: object, properties: {spec: {type: object, properties: {policy: {type: string, " + keywords + "}}}}"))
	}
	c.force(release(""))
	c.check(c.apply("user", "v1", "object", parse[fields]("spec: {}")))
	c.force(release("default: Orphan"))
	next := release("default: Delete")
	if findings := judge.Upgrade(c.live, next, c.terms).Judge(c.objects).Findings; !blocks(findings) {
		t.Fatalf("not blocked: %v", findings)
	}
	c.check(c.patch("v1", "object", `{"metadata": {"annotations": {"any": "thing"}}}`))
	if findings := judge.Upgrade(c.live, next, c.terms).Judge(c.objects).Findings; blocks(findings) {
		t.Fatalf("still blocked: %v", findings)
	}
	c.force(next)
	object, err := c.resource("v1").Get(t.Context(), "object", metav1.GetOptions{})
	c.check(err)
	if diff := cmp.Diff(fields{"policy": "Orphan"}, object.Object["spec"]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRealUpgradesPassWithObjectsInPlace(t *testing.T) {
	t.Parallel()
	const selector = "selector: {matchLabels: {app: shop}}"
	for _, tc := range []struct {
		from, to, version string
		// specs holds an object of each kind that is tried.
		specs map[string]string
	}{{
		"prometheus-operator-v0.76.0", "prometheus-operator", "v1", map[string]string{
			"Prometheus":     "replicas: 2, retention: 10d, serviceMonitorSelector: {}, containers: [{name: sidecar, image: busybox, ports: [{containerPort: 80}]}]",
			"Alertmanager":   "replicas: 3, alertmanagerConfiguration: {name: main, global: {resolveTimeout: 5m}}",
			"ServiceMonitor": selector + ", endpoints: [{port: web, interval: 30s, relabelings: [{sourceLabels: [__name__], targetLabel: name}]}]",
			"PodMonitor":     selector + ", podMetricsEndpoints: [{port: web}]",
			"PrometheusRule": "groups: [{name: shop, rules: [{alert: Down, expr: up == 0, for: 5m}]}]",
		},
	}, {
		"gateway-api-standard-v1.0.0", "gateway-api-standard", "v1beta1", map[string]string{
			"GatewayClass":   "controllerName: example.com/gateway",
			"Gateway":        "gatewayClassName: main, addresses: [{value: 192.0.2.1}], listeners: [{name: web, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: web}]}}]",
			"HTTPRoute":      "parentRefs: [{name: main}], rules: [{backendRefs: [{name: shop, port: 80}], filters: [{type: URLRewrite, urlRewrite: {hostname: example.com}}]}]",
			"ReferenceGrant": "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: web}], to: [{group: '', kind: Service}]",
		},
	}} {
		t.Run(tc.to, func(t *testing.T) {
			t.Parallel()
			next := map[string]*crd{}
			for c := range corpus.CRDs(t, tc.to) {
				next[c.Name] = c
			}
			tried := 0
			for live := range corpus.CRDs(t, tc.from) {
				spec, has := tc.specs[live.Spec.Names.Kind]
				if !has {
					continue
				}
				tried++
				c := newCluster(t)
				c.base, c.terms.Higher = live, true
				c.force(live)
				c.check(c.apply("user", tc.version, "object", parse[fields]("spec: {"+spec+"}")))
				findings := judge.Upgrade(c.live, next[live.Name], c.terms).Judge(c.objects).Findings
				if i := slices.IndexFunc(findings, func(f catalog.Finding) bool { return f.Severity == catalog.Blocking }); i >= 0 {
					t.Errorf("%s: %s", live.Name, findings[i])
				}
			}
			if tried != len(tc.specs) {
				t.Errorf("tried %d kinds of %d", tried, len(tc.specs))
			}
		})
	}
}
