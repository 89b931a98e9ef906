package integration_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/yaml"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/ctrlinstall"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

var certificateKinds = []string{"Certificate", "Request", "Order", "Issuer", "Policy", "Monitor"}

// offline is an operator for tests that need no cluster.
func offline(t *testing.T) *operator { return &operator{TB: t, group: testcluster.Group()} }

func (o *operator) certificateCRDs() (crds []*crd) {
	for _, kind := range certificateKinds {
		crds = append(crds, o.crd(kind, 1))
	}
	return crds
}

func (o *operator) v1(kind string) *unstructured.Unstructured { return o.object("v1", kind, "") }

func (o *operator) terms(kinds ...string) (terms []string) {
	for _, kind := range kinds {
		terms = append(terms, o.group+"/"+kind)
	}
	return terms
}

func (o *operator) dependency(controller, from string, requires ...string) catalog.Dependency {
	return catalog.Dependency{Controller: controller, From: o.terms(from), Requires: o.terms(requires...)}
}

func (o *operator) recommending(d catalog.Dependency, kinds ...string) catalog.Dependency {
	d.Recommends = o.terms(kinds...)
	return d
}

// addCertificateControllers has For, Owns, Watches, both forms of metadata-only watch, and an optional kind.
func (o *operator) addCertificateControllers(_ ctrl.Manager, gate *ctrlgate.Gate) error {
	enqueue := &handler.EnqueueRequestForObject{}
	policy := &metav1.PartialObjectMetadata{}
	policy.SetGroupVersionKind(o.v1("Policy").GroupVersionKind())
	watches := map[string]func(*builder.Builder){
		"Certificate": func(b *builder.Builder) {
			b.Owns(o.v1("Request")).Watches(o.v1("Issuer"), enqueue).WatchesRawSource(gate.Source(o.v1("Monitor"), enqueue))
		},
		"Request": func(b *builder.Builder) { b.Owns(o.v1("Order"), builder.OnlyMetadata) },
		"Issuer":  func(b *builder.Builder) { b.WatchesMetadata(policy, enqueue) },
	}
	var errs []error
	for _, kind := range certificateKinds {
		errs = append(errs, gate.Add(kind, func(mgr ctrl.Manager) error {
			b := ctrl.NewControllerManagedBy(mgr).For(o.v1(kind))
			if more := watches[kind]; more != nil {
				more(b)
			}
			return b.Complete(o.reconciler(mgr, 1, "v1", kind))
		}))
	}
	return errors.Join(errs...)
}

// generate returns the catalog of a folder that has the CRDs, and the dependencies that were read.
func (o *operator) generate() (*catalog.Catalog, []catalog.Dependency) {
	o.Helper()
	dir := o.TempDir()
	for _, c := range o.certificateCRDs() {
		data, err := yaml.Marshal(c)
		check(o, err)
		check(o, os.WriteFile(filepath.Join(dir, c.Name+".yaml"), data, 0o600))
	}
	load := func() *catalog.Catalog {
		cat, err := catalog.Load(os.DirFS(dir), catalog.WithName(o.group), catalog.WithVersion("1.0.0"))
		check(o, err)
		return cat
	}
	dependencies, err := ctrlinstall.ReadDependencies(load(), runtime.NewScheme(), o.addCertificateControllers)
	check(o, err)
	check(o, ctrlinstall.WriteDependencies(filepath.Join(dir, "dependencies.yaml"), dependencies))
	return load(), dependencies
}

func TestTheDependenciesReadAreExactlyRight(t *testing.T) {
	o := offline(t)
	cat, dependencies := o.generate()
	same(t, "dependencies", []catalog.Dependency{
		o.recommending(o.dependency("certificate", "Certificate", "Request"), "Issuer"),
		o.recommending(o.dependency("issuer", "Issuer"), "Policy"),
		o.dependency("monitor", "Monitor"),
		o.dependency("order", "Order"),
		o.dependency("policy", "Policy"),
		o.dependency("request", "Request", "Order"),
	}, dependencies)
	check(t, ctrlinstall.CheckDependencies(cat, dependencies))

	pack, err := cat.Pack()
	check(t, err)
	packed, err := catalog.Open(pack)
	check(t, err)
	set, err := packed.Resolve(catalog.Selection{Include: []string{"Certificate"}, NoRecommends: true})
	check(t, err)
	same(t, "the requirements", o.crdNames("Certificate", "Request", "Order"), set.Names())
	wantText(t, set.Reason(o.crdName("Order")), "controller request")
}

func TestAControllerStartsOnItsRequirementsAlone(t *testing.T) {
	t.Parallel()
	o, file := newOperator(t), filepath.Join(t.TempDir(), "selection.yaml")
	mount(t, file, "{include: [Certificate], recommends: false}")
	cat, _ := o.generate()
	o.startOne(release{number: 1, catalog: cat, addControllers: o.addCertificateControllers}, ctrlinstall.Options{SelectionFile: file})
	o.wantController(1, "Certificate")
	same(t, "CRDs", o.crdNames("Certificate", "Request", "Order"), o.installed())
}

func TestDependenciesOfOtherWaysToSetUp(t *testing.T) {
	o := offline(t)
	cat := loadCatalog(t, o.certificateCRDs())
	enqueue := &handler.EnqueueRequestForObject{}
	never := reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
		t.Error("something was reconciled")
		return ctrl.Result{}, nil
	})
	of := func(mgr ctrl.Manager, kind string) *builder.Builder {
		return ctrl.NewControllerManagedBy(mgr).For(o.v1(kind))
	}
	theirs := o.v1("Gateway")
	theirs.SetAPIVersion("gateway.networking.k8s.io/v1")

	for name, c := range map[string]struct {
		setup   func(ctrl.Manager) error
		listed  []client.Object
		want    []catalog.Dependency
		wantErr string
	}{
		"a built-in kind gives nothing, and nor does another project's": {
			setup: func(mgr ctrl.Manager) error {
				return of(mgr, "Order").Owns(&appsv1.Deployment{}).Watches(theirs, enqueue).Complete(never)
			},
			want: []catalog.Dependency{o.dependency("order", "Order")},
		},
		"a controller for a kind outside the catalog gives nothing": {
			setup: func(mgr ctrl.Manager) error {
				return ctrl.NewControllerManagedBy(mgr).For(&appsv1.Deployment{}).Owns(o.v1("Order")).Complete(never)
			},
		},
		"a controller with no For gives nothing": {
			setup: func(mgr ctrl.Manager) error {
				return ctrl.NewControllerManagedBy(mgr).Named("all").Watches(o.v1("Order"), handler.Funcs{}).Watches(o.v1("Issuer"), handler.Funcs{}).Complete(never)
			},
		},
		"a kind that is listed is required, and one that is indexed is not": {
			setup: func(mgr ctrl.Manager) error {
				return errors.Join(mgr.GetFieldIndexer().IndexField(t.Context(), o.v1("Issuer"), "a", func(client.Object) []string { return nil }),
					of(mgr, "Order").Complete(never))
			},
			listed: []client.Object{o.v1("Policy")},
			want:   []catalog.Dependency{o.dependency("order", "Order", "Policy")},
		},
		"controllers of one set-up start together": {
			setup: func(mgr ctrl.Manager) error {
				return errors.Join(of(mgr, "Order").Complete(never), of(mgr, "Issuer").Complete(never))
			},
			want: []catalog.Dependency{o.dependency("issuer", "Issuer", "Order"), o.dependency("order", "Order", "Issuer")},
		},
		"a name, a logger and options of the author's own": {
			setup: func(mgr ctrl.Manager) error {
				return of(mgr, "Request").Named("acme").Owns(o.v1("Order")).Owns(o.v1("Issuer")).WithOptions(controller.Options{EnableWarmup: ptr.To(false)}).
					WithLogConstructor(func(*ctrl.Request) logr.Logger { return logr.Discard() }).Complete(never)
			},
			want: []catalog.Dependency{o.dependency("acme", "Request", "Issuer", "Order")},
		},
		"raw sources and a logger of the author's own, after another controller": {
			setup: func(mgr ctrl.Manager) error {
				return errors.Join(of(mgr, "Request").Complete(never), ctrl.NewControllerManagedBy(mgr).Named("raw").
					WatchesRawSource(source.Kind[client.Object](mgr.GetCache(), o.v1("Order"), enqueue)).
					WatchesRawSource(source.Kind[client.Object](mgr.GetCache(), o.v1("Issuer"), handler.Funcs{})).
					WithLogConstructor(func(*ctrl.Request) logr.Logger { return logr.Discard() }).Complete(never))
			},
			want: []catalog.Dependency{o.recommending(o.dependency("raw", "Order", "Request"), "Issuer"), o.dependency("request", "Request", "Order")},
		},
		"a source that queues a request at once": {
			setup: func(mgr ctrl.Manager) error {
				return of(mgr, "Order").WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
					queue.Add(ctrl.Request{})
					return nil
				})).Complete(never)
			},
			want: []catalog.Dependency{o.dependency("order", "Order")},
		},
		"a type that the scheme lacks": {
			setup:   func(mgr ctrl.Manager) error { return of(mgr, "Order").Watches(&crd{}, enqueue).Complete(never) },
			wantErr: "add the type to the scheme",
		},
		"a set-up that asks the cluster": {
			setup:   func(mgr ctrl.Manager) error { return mgr.GetAPIReader().List(t.Context(), &appsv1.DeploymentList{}) },
			wantErr: "with no cluster",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ctrlinstall.ReadDependencies(cat, clientscheme.Scheme, func(_ ctrl.Manager, gate *ctrlgate.Gate) error {
				return gate.Add("mine", c.setup, c.listed...)
			})
			if (err != nil) != (c.wantErr != "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Fatalf("got the error %v, want %q", err, c.wantErr)
			}
			same(t, "dependencies", c.want, got)
		})
	}

	t.Run("controllers that are not gated stand alone", func(t *testing.T) {
		got, err := ctrlinstall.ReadDependencies(cat, clientscheme.Scheme, func(mgr ctrl.Manager, _ *ctrlgate.Gate) error {
			return errors.Join(of(mgr, "Request").Owns(o.v1("Order")).Complete(never), of(mgr, "Issuer").Complete(never))
		})
		check(t, err)
		same(t, "dependencies", []catalog.Dependency{o.dependency("issuer", "Issuer"), o.dependency("request", "Request", "Order")}, got)
	})
}

func TestCheckDependenciesNamesWhatTheCatalogLacks(t *testing.T) {
	o := offline(t)
	read := o.recommending(o.dependency("certificate", "Certificate", "Order", "Issuer"), "Request", "Policy")
	cat := loadCatalog(t, o.certificateCRDs(), catalog.WithDependencies(
		catalog.Dependency{From: []string{"Certificate"}, Requires: []string{"Request"}, Recommends: []string{"Issuer"}},
		catalog.Dependency{From: []string{"Request"}, Requires: []string{"Order"}}))
	err := ctrlinstall.CheckDependencies(cat, []catalog.Dependency{read})
	if err == nil {
		t.Fatal("no error")
	}
	start := "the controller certificate of " + o.crdName("Certificate") + " "
	same(t, "lines", []string{start + "requires " + o.crdName("Issuer"), start + "watches " + o.crdName("Policy")}, strings.Split(err.Error(), "\n")[1:])
}

func TestWriteDependenciesReplacesOnlyItsOwnFile(t *testing.T) {
	o, dir := offline(t), t.TempDir()
	generated, mine := filepath.Join(dir, "dependencies.yaml"), filepath.Join(dir, "catalog.yaml")
	check(t, ctrlinstall.WriteDependencies(generated, []catalog.Dependency{o.dependency("order", "Order")}))
	check(t, ctrlinstall.WriteDependencies(generated, nil))
	check(t, os.WriteFile(mine, []byte("name: mine\n"), 0o600))
	if err := ctrlinstall.WriteDependencies(mine, nil); err == nil {
		t.Error("it replaced catalog.yaml")
	}
	for path, want := range map[string]string{
		mine:      "name: mine\n",
		generated: "# Code generated by ctrlinstall. DO NOT EDIT.\napiVersion: crdset.io/v1\nkind: Dependencies\ndependencies: []\n",
	} {
		data, err := os.ReadFile(path)
		check(t, err)
		same(t, path, want, string(data))
	}
}
