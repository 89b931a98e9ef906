package integration_test

import (
	"testing"
	"testing/synctest"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fakediscovery "k8s.io/client-go/discovery/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
	"github.com/crdset/go-crdset/internal/testing/crdadmin"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func awaitServed(t *testing.T, client discovery.Client, kind schema.GroupVersionKind, field string) (served bool) {
	t.Helper()
	gate := newGate(t, client, discovery.WithFields(kind, field))
	testcluster.Eventually(t, "an answer", func() bool {
		var err error
		served, err = gate.Served(t.Context(), kind)
		return err == nil
	})
	return served
}

func TestAFieldCountsIfTheServerWouldKeepIt(t *testing.T) {
	type props = apiextensionsv1.JSONSchemaProps
	named := props{Type: "object", Properties: map[string]props{"name": {Type: "string"}}}
	crd := testcrd.New(testcluster.Group(), "Widget")
	spec := testcrd.SpecFields(crd, 0)
	spec["list"] = props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &named}}
	spec["map"] = props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &named}}
	spec["open"] = props{Type: "object", XPreserveUnknownFields: ptr.To(true), Properties: map[string]props{"closed": named}}
	config, fake := testcluster.SharedKube(t), discoverytest.New()
	crdadmin.New(t, config).Install(crd)
	fake.AddCRDs(crd)

	for field, want := range map[string]bool{
		"spec.color": true, "spec.shape": false, "spec.Color": false, "spec.color.shade": false, "status": false,
		"spec.list.name": true, "spec.list.other": false,
		"spec.map.key.name": true, "spec.map.key.other": false,
		"spec.open.any.thing": true, "spec.open.closed.other": false,
	} {
		for name, client := range map[string]discovery.Client{"server": clientFor(config), "fake": fake} {
			if got := awaitServed(t, client, crdadmin.Kind(crd), field); got != want {
				t.Errorf("%s, %s: got %t, want %t", name, field, got, want)
			}
		}
	}
}

func TestFieldsOfBuiltInKindsAreFoundThroughReferences(t *testing.T) {
	client, service := clientFor(testcluster.SharedKube(t)), schema.GroupVersionKind{Version: "v1", Kind: "Service"}
	for field, want := range map[string]bool{"spec.ports.protocol": true, "spec.ports.other": false} {
		if got := awaitServed(t, client, service, field); got != want {
			t.Errorf("%s: got %t, want %t", field, got, want)
		}
	}
}

func TestAFunctionFollowsItsField(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := testcrd.New(widget.Group, widget.Kind)
		upgraded := old.DeepCopy()
		testcrd.SpecFields(upgraded, 0)["shape"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		fake := discoverytest.New()
		fake.AddCRDs(old)
		gate := newGate(t, fake, discovery.WithFields(widget, "spec.shape"))
		must(t, gate.Add("f", block, widget))
		run(t, gate)
		pass(time.Hour)
		wantStatus(t, gate, "f", discovery.Waiting, 0)
		fake.AddCRDs(upgraded)
		pass(poll)
		wantStatus(t, gate, "f", discovery.Running, 1)
		fake.AddCRDs(old)
		pass(poll + grace)
		wantStatus(t, gate, "f", discovery.Waiting, 1)
	})
}

func TestBadFieldsAreRefused(t *testing.T) {
	for _, field := range []string{"", ".spec", "spec..size", "spec.ports[0].name"} {
		_, err := discovery.NewGate(discoverytest.New(), discovery.WithFields(widget, field))
		wantError(t, err, "malformed", "spec.ports.protocol")
	}
	_, err := discovery.NewGate(&fakediscovery.FakeDiscovery{Fake: &clienttesting.Fake{}}, discovery.WithFields(widget, "spec"))
	wantError(t, err, "can read OpenAPI")
}
