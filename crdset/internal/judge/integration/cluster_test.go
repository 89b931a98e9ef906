// Package integration_test holds the judge to what a real API server does.
package integration_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/crdset/internal/judge"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

type (
	crd    = apiextensionsv1.CustomResourceDefinition
	props  = apiextensionsv1.JSONSchemaProps
	fields = map[string]any
)

// A cluster is a test's view of a server, on which it has one CRD.
type cluster struct {
	*testing.T
	config  *rest.Config
	crds    *clientset.Clientset
	dynamic *dynamic.DynamicClient
	terms   judge.Terms
	// base has the CRD's names, and live is the CRD as it was last written.
	base, live *crd
	writes     int
}

func newCluster(t *testing.T) *cluster { return clusterOn(t, testcluster.Shared(t)) }

func clusterOn(t *testing.T, config *rest.Config) *cluster {
	c := &cluster{T: t, config: testcluster.Unthrottled(config), base: testcrd.New(testcluster.Group(), "Widget")}
	c.config.WarningHandler = rest.NoWarnings{}
	c.crds, c.dynamic = clientset.NewForConfigOrDie(c.config), dynamic.NewForConfigOrDie(c.config)
	info, err := c.crds.Discovery().ServerVersion()
	c.check(err)
	server := version.MustParseMajorMinor(info.Major + "." + info.Minor)
	c.terms = judge.Terms{Server: server, Ratcheting: server.AtLeast(version.MajorMinor(1, 30))}
	return c
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// parse reads the inside of a YAML flow mapping.
func parse[T any](text string) (value T) {
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &value); err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	return value
}

func toJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// with returns the test's CRD with a served version for each schema. It stores the first.
func (c *cluster) with(roots ...props) *crd {
	next := c.base.DeepCopy()
	next.Spec.Versions = nil
	for i, root := range roots {
		next.Spec.Versions = append(next.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: fmt.Sprint("v", i+1), Served: true, Storage: i == 0, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root.DeepCopy()},
		})
	}
	return next
}

// send creates or replaces the CRD.
func (c *cluster) send(next *crd, dryRun ...string) error {
	api := c.crds.ApiextensionsV1().CustomResourceDefinitions()
	if c.live == nil {
		_, err := api.Create(c.Context(), next, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := api.Get(c.Context(), next.Name, metav1.GetOptions{})
		if err == nil {
			live.Spec = next.Spec
			_, err = api.Update(c.Context(), live, metav1.UpdateOptions{DryRun: dryRun})
		}
		return err
	})
}

// force writes the CRD, and waits until the request handler shows the column that marks this write.
func (c *cluster) force(next *crd) {
	c.Helper()
	c.writes++
	next, mark, served := next.DeepCopy(), fmt.Sprint("Write", c.writes), ""
	for i, v := range next.Spec.Versions {
		next.Spec.Versions[i].AdditionalPrinterColumns = []apiextensionsv1.CustomResourceColumnDefinition{{Name: mark, Type: "string", JSONPath: ".kind"}}
		if v.Served {
			served = v.Name
		}
	}
	c.check(c.send(next))
	testcluster.Eventually(c.T, "the handler to have the CRD", func() bool {
		table, _ := c.crds.RESTClient().Get().AbsPath("/apis", next.Spec.Group, served, next.Spec.Names.Plural).MaxRetries(0).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(c.Context())
		return strings.Contains(string(table), `"`+mark+`"`)
	})
	var err error
	c.live, err = c.crds.ApiextensionsV1().CustomResourceDefinitions().Get(c.Context(), next.Name, metav1.GetOptions{})
	c.check(err)
}

func (c *cluster) resource(version string) dynamic.ResourceInterface {
	all := c.dynamic.Resource(schema.GroupVersionResource{Group: c.base.Spec.Group, Version: version, Resource: c.base.Spec.Names.Plural})
	if c.base.Spec.Scope == apiextensionsv1.ClusterScoped {
		return all
	}
	return all.Namespace("default")
}

// apply is also how tests create, since a POST to a new CRD sleeps.
func (c *cluster) apply(manager, version, name string, content fields, dryRun ...string) error {
	object := &unstructured.Unstructured{Object: fields{}}
	for key, value := range content {
		object.Object[key] = value
	}
	object.SetAPIVersion(c.base.Spec.Group + "/" + version)
	object.SetKind(c.base.Spec.Names.Kind)
	object.SetName(name)
	_, err := c.resource(version).Apply(c.Context(), name, object, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun})
	return err
}

func (c *cluster) patch(version, name, patch string, dryRun ...string) error {
	_, err := c.resource(version).Patch(c.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
	return err
}

func (c *cluster) objects(version string, _ bool) iter.Seq2[*unstructured.Unstructured, error] {
	return func(yield func(*unstructured.Unstructured, error) bool) {
		list, err := c.resource(version).List(c.Context(), metav1.ListOptions{})
		if err != nil {
			yield(nil, err)
			return
		}
		for i := range list.Items {
			if !yield(&list.Items[i], nil) {
				return
			}
		}
	}
}
