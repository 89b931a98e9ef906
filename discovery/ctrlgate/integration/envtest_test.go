package integration_test

import (
	"context"
	"errors"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/discovery/discoverytest"
	"github.com/crdset/go-crdset/discovery/internal/toys"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

type (
	hubWidget   struct{ Widget }
	spokeWidget struct{ Widget }
)

func (w *hubWidget) Hub() {}

func (w *hubWidget) DeepCopyObject() runtime.Object {
	return &hubWidget{*w.Widget.DeepCopyObject().(*Widget)}
}

func (w *spokeWidget) DeepCopyObject() runtime.Object {
	return &spokeWidget{*w.Widget.DeepCopyObject().(*Widget)}
}

func (w *spokeWidget) ConvertTo(hub conversion.Hub) error {
	hub.(*hubWidget).ObjectMeta = w.ObjectMeta
	return nil
}

func (w *spokeWidget) ConvertFrom(hub conversion.Hub) error {
	w.ObjectMeta, w.Spec.Color = hub.(*hubWidget).ObjectMeta, "converted "+hub.(*hubWidget).Spec.Color
	return nil
}

func TestASetCanBeHandedToEnvtestWithItsConversionWebhook(t *testing.T) {
	for name, declared := range map[string]*apiextensionsv1.CustomResourceConversion{
		"a webhook behind a Service": {Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "webhook"}},
		}},
		"the strategy None": {Strategy: apiextensionsv1.NoneConverter},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, testcluster.SharedKube(t))
			widget := testcrd.New(c.group, "Widget", "v1", "v2")
			widget.Spec.Conversion = declared
			cat, err := catalog.New([]*apiextensionsv1.CustomResourceDefinition{widget, c.gadget}, catalog.WithName("toys"))
			must(t, err)
			set, err := cat.Resolve(catalog.Selection{Include: []string{widget.Name}})
			must(t, err)
			scheme := runtime.NewScheme()
			for version, object := range map[string]runtime.Object{"v1": &hubWidget{}, "v2": &spokeWidget{}} {
				gv := schema.GroupVersion{Group: c.group, Version: version}
				scheme.AddKnownTypeWithName(gv.WithKind("Widget"), object)
				metav1.AddToGroupVersion(scheme, gv)
			}

			crds, err := set.CustomResourceDefinitions()
			if err != nil {
				t.Fatal(err)
			}
			environment := &envtest.Environment{CRDs: crds, Scheme: scheme}
			environment.UseExistingCluster, environment.Config = ptr.To(true), c.config
			serving := &environment.WebhookInstallOptions
			serving.LocalServingHost, serving.LocalServingPort = "127.0.0.1", testcluster.ReservePort(t)
			environment.CRDInstallOptions.MaxTime, serving.MaxTime = 2*time.Minute, 2*time.Minute
			// Before it installs anything, Start gives the server a fixed five seconds to answer.
			testcluster.Eventually(t, "envtest to reach the server", func() bool {
				_, err = environment.Start()
				return !errors.Is(err, context.DeadlineExceeded)
			})
			must(t, err)
			t.Cleanup(func() { must(t, environment.Stop()) })
			if len(crds) != 1 {
				t.Fatalf("got %d CRDs of a set of one", len(crds))
			}

			mgr, err := manager.New(environment.Config, ctrlgate.Prepare(manager.Options{
				Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
				WebhookServer: webhook.NewServer(webhook.Options{Host: serving.LocalServingHost, Port: serving.LocalServingPort, CertDir: serving.LocalServingCertDir}),
			}))
			must(t, err)
			must(t, ctrl.NewWebhookManagedBy(mgr, &hubWidget{}).Complete())
			(&operator{Manager: mgr, t: t}).run()
			c.apply(widget, "w")
			awaitEqual(t, "the other version", "converted red", func() string {
				var got spokeWidget
				if err := mgr.GetAPIReader().Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "w"}, &got); err != nil {
					return err.Error()
				}
				return got.Spec.Color
			})
		})
	}
}

func TestADetachedGateAnswersAndRunsNothing(t *testing.T) {
	served := discoverytest.New()
	served.AddCRDs(testcrd.New("example.com", "Widget"), testcrd.New("example.com", "Gadget"))
	gate, err := ctrlgate.NewDetached(served, toys.NewScheme("example.com"), ctrlgate.WithFields(&Gadget{}, "spec.shape"))
	must(t, err)
	wantError(t, gate.Require(t.Context(), &Widget{}, &Gadget{}), "Gadget is absent", "lacks spec.shape")
	wantError(t, gate.Add("widget", func(ctrl.Manager) error { return nil }), "detached")
	served.Fail("example.com", 503)
	_, err = gate.Served(t.Context(), &Widget{})
	wantError(t, err, "unknown")
	_, err = ctrlgate.NewDetached(served, nil)
	wantError(t, err, "scheme is nil")
}
