// Package referrers finds what names an API version from outside its kind, and breaks when that
// version is no longer served: owner references, and the manifests of Helm releases.
package referrers

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/crdset/go-crdset/crdset/internal/run"
	"github.com/crdset/go-crdset/internal/kubeapi"
)

// A Dependent is an object with an owner reference.
type Dependent struct {
	Resource        schema.GroupVersionResource
	Kind            string
	Namespace, Name string
}

// Object returns what it takes to name the dependent in a request.
func (d Dependent) Object() metav1.Object {
	return &metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name}
}

func (d Dependent) String() string { return d.Kind + " " + run.NameOf(d.Object()) }

// Finder reads the cluster once, when it is first asked. It passes over what it cannot list.
type Finder struct {
	// Dependents returns, for each kind of the catalog's API groups, the objects that name it as an owner.
	Dependents func() map[schema.GroupVersionKind][]Dependent
	// HelmReleases returns, for each kind, the deployed releases whose manifest has it, as NAMESPACE/NAME.
	HelmReleases func() map[schema.GroupVersionKind][]string
}

// NewFinder makes no request.
func NewFinder(ctx context.Context, r *run.Run) Finder {
	return Finder{
		Dependents:   sync.OnceValue(func() map[schema.GroupVersionKind][]Dependent { return dependents(ctx, r) }),
		HelmReleases: sync.OnceValue(func() map[schema.GroupVersionKind][]string { return helmReleases(ctx, r) }),
	}
}

func dependents(ctx context.Context, r *run.Run) map[schema.GroupVersionKind][]Dependent {
	groups := map[string]bool{}
	for _, name := range r.Catalog.Names() {
		groups[run.GroupOf(name)] = true
	}
	var mu sync.Mutex
	found := map[schema.GroupVersionKind][]Dependent{}
	served, _, _ := r.Resources(ctx) // what cannot be read is not seen
	_, _ = run.Map(ctx, r, slices.Sorted(maps.Keys(served)), func(ctx context.Context, name string) (struct{}, error) {
		// The garbage collector follows the resources that can be watched and deleted, but for events.
		resource := served[name]
		if !slices.Contains(resource.Verbs, "watch") || !slices.Contains(resource.Verbs, "delete") || resource.Names.Plural == "events" {
			return struct{}{}, nil
		}
		for object, err := range r.API.Metadata(r.API.Briefly(ctx), resource.GVR()) {
			if err != nil {
				break
			}
			for _, owner := range object.OwnerReferences {
				if kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind); groups[kind.Group] {
					mu.Lock()
					found[kind] = append(found[kind], Dependent{resource.GVR(), resource.Names.Kind, object.Namespace, object.Name})
					mu.Unlock()
				}
			}
		}
		return struct{}{}, nil
	})
	for _, all := range found {
		slices.SortFunc(all, func(a, b Dependent) int { return strings.Compare(a.String(), b.String()) })
	}
	return found
}

func helmReleases(ctx context.Context, r *run.Run) map[schema.GroupVersionKind][]string {
	found := map[schema.GroupVersionKind][]string{}
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")
	_ = kubeapi.Each(r.API.Briefly(ctx), r.API, secrets, "owner=helm,status=deployed", func(secret corev1.Secret) { // what cannot be read is not seen
		release := secret.Namespace + "/" + secret.Labels["name"]
		documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifestOf(secret.Data["release"])))
		for object := (metav1.TypeMeta{}); documents.Decode(&object) == nil; object = (metav1.TypeMeta{}) {
			if kind := object.GroupVersionKind(); !slices.Contains(found[kind], release) {
				found[kind] = append(found[kind], release)
			}
		}
	})
	return found
}

// manifestOf reads a release as Helm stores it: JSON, gzipped, in base64. It returns "" for anything else.
func manifestOf(stored []byte) string {
	var release struct {
		Manifest string `json:"manifest"`
	}
	if unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored))); err == nil {
		_ = json.NewDecoder(unzipped).Decode(&release)
	}
	return release.Manifest
}
