package integration_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// replica is an operator that does at once what real ones do apart.
type replica struct {
	*operator
	c                   *cluster
	stop                func()
	events              chan event.GenericEvent
	leading, everywhere recorder
	pollers             atomic.Int64
}

func (r *replica) poll(ctx context.Context) {
	r.pollers.Add(1)
	defer r.pollers.Add(-1)
	<-ctx.Done()
}

func (r *replica) setupLeading(mgr ctrl.Manager, optional source.Source) error {
	go r.poll(ctrlgate.Context(mgr))
	return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).
		WatchesRawSource(source.Channel(r.events, &handler.EnqueueRequestForObject{})).
		WatchesRawSource(optional).
		Complete(&r.leading)
}

func (r *replica) setupEverywhere(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&Gadget{}, builder.OnlyMetadata).
		WithOptions(controller.Options{NeedLeaderElection: ptr.To(false)}).Complete(&r.everywhere)
}

// ungatedManager gives a set-up's goroutine the end that it has in a real process.
type ungatedManager struct {
	ctrl.Manager
	ctx context.Context
}

func (m ungatedManager) RunContext() context.Context { return m.ctx }

// elected has a lease that ends well within a test's waits, since its release can lose a race
// with a renewal that was cancelled.
func elected(id string) manager.Options {
	return manager.Options{
		LeaderElection: true, LeaderElectionID: id, LeaderElectionNamespace: "kube-system", LeaderElectionReleaseOnCancel: true,
		LeaseDuration: ptr.To(time.Minute), RenewDeadline: ptr.To(45 * time.Second), RetryPeriod: ptr.To(200 * time.Millisecond),
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	}
}

func (c *cluster) startReplica(name string, gated bool) *replica {
	t := c.t
	serving := envtest.WebhookInstallOptions{LocalServingHost: "127.0.0.1", LocalServingPort: testcluster.ReservePort(t)}
	must(t, serving.PrepWithoutInstalling())
	t.Cleanup(func() { must(t, serving.Cleanup()) })
	options := elected(c.group)
	options.Cache.ByObject = map[client.Object]cache.ByObject{&Widget{}: {Label: inShardA()}}
	options.WebhookServer = webhook.NewServer(webhook.Options{Host: serving.LocalServingHost, Port: serving.LocalServingPort, CertDir: serving.LocalServingCertDir})
	r := &replica{c: c, events: make(chan event.GenericEvent, 1)}
	if gated {
		r.operator = c.operator(c.config, options, eager())
	} else {
		r.operator = c.plain(c.config, options)
	}
	r.label = name + "." + c.group
	must(t, r.GetFieldIndexer().IndexField(t.Context(), &Widget{}, "color", byColor))
	r.GetWebhookServer().Register("/red", &webhook.Admission{Handler: admission.HandlerFunc(func(ctx context.Context, _ admission.Request) admission.Response {
		names, err := widgetNames(ctx, r.GetClient(), client.MatchingFields{"color": "red"})
		if errors.As(err, new(*discovery.NotServedError)) {
			return admission.Denied("answer: no such kind")
		}
		return admission.Denied(fmt.Sprint("answer: ", names, " ", err))
	})})
	if gated {
		optional := r.gate.Source(blank(c.gizmo), &handler.EnqueueRequestForObject{})
		must(t, r.gate.Add("leading", func(mgr ctrl.Manager) error { return r.setupLeading(mgr, optional) }))
		must(t, r.gate.Add("everywhere", r.setupEverywhere))
	} else {
		optional := source.Kind[client.Object](r.GetCache(), blank(c.gizmo), &handler.EnqueueRequestForObject{})
		must(t, errors.Join(r.setupLeading(ungatedManager{r, t.Context()}, optional), r.setupEverywhere(r)))
	}
	r.stop = r.run()

	url := "https://" + net.JoinHostPort(serving.LocalServingHost, strconv.Itoa(serving.LocalServingPort)) + "/red"
	_, err := kubernetes.NewForConfigOrDie(c.config).AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: r.label},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: r.label, SideEffects: ptr.To(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig:   admissionv1.WebhookClientConfig{URL: &url, CABundle: serving.LocalServingCAData},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"ask": r.label}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	}, metav1.CreateOptions{})
	must(t, err)
	return r
}

// askWebhook has the API server call this replica's webhook.
func (r *replica) askWebhook() string {
	question := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "question", Labels: map[string]string{"ask": r.label}}}
	_, err := kubernetes.NewForConfigOrDie(r.c.config).CoreV1().ConfigMaps("kube-system").
		Create(r.t.Context(), question, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	_, answer, _ := strings.Cut(fmt.Sprint(err), "answer: ")
	return answer
}

// behaviour is what a replica did with the objects of one round.
type behaviour struct {
	Widget, OtherShard, Gadget, Optional, Event bool
	Webhook                                     string
	Pollers                                     int64
}

func (r *replica) behaviour(round string) behaviour {
	return behaviour{
		Widget: r.leading.count("widget"+round) > 0, OtherShard: r.leading.count("other"+round) > 0, Gadget: r.everywhere.count("gadget"+round) > 0,
		Optional: r.leading.count("gizmo"+round) > 0, Event: r.leading.count("event"+round) > 0,
		Webhook: strings.ReplaceAll(r.askWebhook(), round, ""), Pollers: r.pollers.Load(),
	}
}

// awaitEqual fails with the last difference.
func awaitEqual[T any](t testing.TB, what string, want T, get func() T) {
	t.Helper()
	var diff string
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		diff = cmp.Diff(want, get())
		return diff == "", nil
	})
	if err != nil {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// playRound wants the same of gated and ungated replicas.
func (c *cluster) playRound(round string, leader, follower *replica) {
	c.put(c.widget, "default", "other"+round, "b")
	c.put(c.widget, "default", "widget"+round, "a")
	c.apply(c.gadget, "gadget"+round)
	c.apply(c.gizmo, "gizmo"+round)
	leader.events <- event.GenericEvent{Object: &Widget{ObjectMeta: metav1.ObjectMeta{Name: "event" + round}}}
	awaitEqual(c.t, "the leader", behaviour{Widget: true, Gadget: true, Optional: true, Event: true, Webhook: "widget <nil>", Pollers: 1},
		func() behaviour { return leader.behaviour(round) })
	awaitEqual(c.t, "the follower", behaviour{Gadget: true, Webhook: "widget <nil>", Pollers: 1},
		func() behaviour { return follower.behaviour(round) })
}

func TestTwoReplicasUngated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	c.Install(c.widget, c.gadget, c.gizmo)
	leader := c.startReplica("first", false)
	<-leader.Elected()
	follower := c.startReplica("second", false)
	c.playRound("-1", leader, follower)
	must(t, leader.GetClient().DeleteAllOf(t.Context(), &Widget{}, client.InNamespace("default")))
	leader.stop()
	<-follower.Elected()
	c.playRound("-2", follower, c.startReplica("third", false))
}

func TestTwoReplicasGatedBehaveTheSame(t *testing.T) {
	t.Parallel()
	rounds := soak(2, 20)
	c := newCluster(t, testcluster.SharedKube(t))
	leader := c.startReplica("first", true)
	<-leader.Elected()
	follower := c.startReplica("second", true)
	awaitEqual(t, "the webhook with no CRDs", "no such kind", follower.askWebhook)
	follower.awaitMissing("leading", "Widget")

	for round := 1; round <= rounds; round++ {
		c.Install(c.widget, c.gadget, c.gizmo)
		c.playRound(fmt.Sprint("-", round), leader, follower)
		follower.await("leading", discovery.Standby)
		follower.await("everywhere", discovery.Running)
		if round == rounds/2 {
			former := leader
			former.stop()
			awaitEqual(t, "the goroutines of a stopped replica's gate", false, func() bool {
				_, stacks := former.goroutines()
				return strings.Contains(stacks, "go-crdset/discovery")
			})
			<-follower.Elected() // before there is a third replica to win the lease
			leader, follower = follower, c.startReplica("third", true)
			leader.leading.await(t, fmt.Sprint("widget-", round)) // in the run that began on a follower
		}

		c.Delete(c.widget, c.gadget, c.gizmo)
		awaitEqual(t, "the leader's webhook", " <nil>", leader.askWebhook)
		must(t, errors.Join(leader.gate.Healthy(nil), follower.gate.Healthy(nil)))
	}
	leader.wantRuns("leading", 1)
	leader.wantRuns("everywhere", 1)
}

func TestAControllerWarmsUpOnAFollowerOnlyIfItAsksTo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testcluster.SharedKube(t))
	first := c.operator(c.config, elected(c.group))
	stopLeader := first.run()
	<-first.Elected()

	o := c.prepared(elected(c.group))
	var warm, cold recorder
	must(t, o.gate.Add("warm", func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).WithOptions(controller.Options{EnableWarmup: ptr.To(true)}).Complete(&warm)
	}))
	must(t, o.gate.Add("cold", cold.setup("cold", &Gadget{})))
	o.run()
	c.Install(c.gadget, c.widget)
	c.apply(c.widget, "w")
	c.apply(c.gadget, "g")
	testcluster.Eventually(t, "a handler", func() bool { return o.handlers.Load() == 1 })
	o.await("warm", discovery.Standby)
	o.await("cold", discovery.Standby)
	if o.informers.Load() != 1 || warm.count("w") != 0 || cold.count("g") != 0 {
		t.Errorf("on the follower: %d informers, %d and %d reconciles", o.informers.Load(), warm.count("w"), cold.count("g"))
	}
	stopLeader()
	warm.await(t, "w")
	cold.await(t, "g")
	o.wantRuns("warm", 1)
}
