package kubeapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	apimachineryversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
)

func (c *Client) get(path ...string) *rest.Request {
	return c.crds.RESTClient().Get().AbsPath(path...).SetHeader("Accept", runtime.ContentTypeJSON)
}

func decoded[T any](result rest.Result) (value T, err error) {
	data, _ := result.Raw() // Error has the server's own words
	if err := result.Error(); err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

// Resources returns all that discovery lists, each group's preferred version first. The error may
// be a [k8s.io/client-go/discovery.ErrGroupDiscoveryFailed], beside the other groups' resources.
func (c *Client) Resources(ctx context.Context) ([]*metav1.APIResourceList, error) {
	client, err := c.discoveryFor(ctx)
	if err != nil {
		return nil, err
	}
	groups, lists, err := client.ServerGroupsAndResources()
	byVersion := map[string]*metav1.APIResourceList{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list
	}
	var ordered []*metav1.APIResourceList
	for _, group := range groups {
		for _, v := range group.Versions {
			if list := byVersion[v.GroupVersion]; list != nil {
				ordered = append(ordered, list)
			}
		}
	}
	return ordered, err
}

// Version returns the release of Kubernetes that the server behaves as, or nil if it does not say.
func (c *Client) Version(ctx context.Context) *version.Version {
	info, _ := decoded[apimachineryversion.Info](c.get("version").Do(c.Briefly(ctx))) // on a failure it is empty
	parsed, _ := version.ParseGeneric(cmp.Or(info.EmulationMajor, info.Major) + "." + strings.TrimSuffix(cmp.Or(info.EmulationMinor, info.Minor), "+"))
	return parsed
}

// FeatureIsOff reports whether the server's metrics, if they may be read, show a feature gate to be off.
func (c *Client) FeatureIsOff(ctx context.Context, gate string) bool {
	metrics, _ := c.get("metrics").Do(c.Briefly(ctx)).Raw() // on a failure nothing matches
	return regexp.MustCompile(`kubernetes_feature_enabled\{name="` + regexp.QuoteMeta(gate) + `"[^}]*\} 0`).Match(metrics)
}

// User returns whom the server takes this client for. It is zero if the server does not say.
func (c *Client) User(ctx context.Context) authenticationv1.UserInfo {
	body := []byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)
	request := c.crds.RESTClient().Post().AbsPath("apis/authentication.k8s.io/v1/selfsubjectreviews").Body(body).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
	review, _ := decoded[authenticationv1.SelfSubjectReview](request.Do(c.Briefly(ctx))) // on a failure it is empty
	return review.Status.UserInfo
}

// OpenAPI returns the OpenAPI v3 document of a group-version, which any user may read.
func (c *Client) OpenAPI(ctx context.Context, gv schema.GroupVersion) ([]byte, error) {
	return c.get("openapi/v3/apis", gv.Group, gv.Version).DoRaw(c.Briefly(ctx))
}

// AggregatedService returns, as NAMESPACE/NAME, the Service to which an APIService sends the
// requests for a group-version. It returns "" if the API server handles them itself.
func (c *Client) AggregatedService(ctx context.Context, gv schema.GroupVersion) (string, error) {
	name := gv.Version + "." + gv.Group
	apiServices := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	apiService, err := c.dynamic.Resource(apiServices).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", naming(err, "get", "the APIService "+name)
	}
	service, _, err := unstructured.NestedString(apiService.Object, "spec", "service", "name")
	namespace, _, _ := unstructured.NestedString(apiService.Object, "spec", "service", "namespace")
	if service == "" || err != nil {
		return "", nil //nolint:nilerr // a null service is none
	}
	return namespace + "/" + service, nil
}

// Columns returns the columns with which the server's handler now prints a resource.
func (c *Client) Columns(ctx context.Context, resource schema.GroupVersionResource) ([]metav1.TableColumnDefinition, error) {
	request := c.get("apis", resource.Group, resource.Version, resource.Resource).
		SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").Param("limit", "1").Param("includeObject", string(metav1.IncludeNone))
	table, err := decoded[metav1.Table](request.Do(ctx))
	return table.ColumnDefinitions, naming(err, "list", resource.GroupResource().String())
}

// WatchNothing opens a watch on a resource that no object matches. The function that it returns
// blocks until the watch is over, and returns nil only if the server ended it with no error.
// client-go's watches do not tell that from a broken connection.
func (c *Client) WatchNothing(ctx context.Context, resource schema.GroupVersionResource) (ended func() error, err error) {
	stream, err := c.get("apis", resource.Group, resource.Version, resource.Resource).
		Param("watch", "true").Param("resourceVersion", "0").Param("fieldSelector", "metadata.name=-").Stream(ctx)
	if err != nil {
		return nil, naming(err, "watch", resource.GroupResource().String())
	}
	return func() error {
		defer stream.Close()
		events, err := io.ReadAll(stream)
		if err == nil && bytes.Contains(events, []byte(`"ERROR"`)) {
			return fmt.Errorf("the watch failed: %s", bytes.TrimSpace(events))
		}
		return err
	}, nil
}
