package integration_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

const bundleVersion, bundleChannel = "gateway.networking.k8s.io/bundle-version", "gateway.networking.k8s.io/channel"

func (f *fixture) bundled(kind, version, channel string) *crd {
	c := f.crd(kind)
	c.Annotations = map[string]string{bundleVersion: version, bundleChannel: channel}
	return c
}

func (f *fixture) wantBundle(kind, want string) {
	f.Helper()
	if got := f.live(kind).Annotations[bundleVersion]; got != want {
		f.Errorf("%s is at %s, want %s", kind, got, want)
	}
}

func TestMonthlyBundlesAreOrdered(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct{ release, bundle, want string }{
		{"1.0.0", "monthly-2026.01", "monthly-2026.01"},
		{"1.1.0", "monthly-2026.05", "monthly-2026.05"},
		{"1.2.0", "monthly-2026.03", "monthly-2026.05"},
		{"1.3.0", "v1.6.0", "v1.6.0"},
	} {
		f.install(f.all(step.release, f.bundled("Route", step.bundle, "experimental")))
		f.wantBundle("Route", step.want)
	}
}

func TestABundleIsJudgedAsAWhole(t *testing.T) {
	f := newFixture(t)
	f.foreign(f.bundled("Route", "v1.4.0", "standard"))
	tcp := f.bundled("TCPRoute", "v1.5.0", "experimental")
	experimental := f.all("1.0.0", f.bundled("Route", "v1.5.0", "experimental"), tcp)
	_, err := f.try(crdset.Install, experimental, crdset.WithAdopt())
	if wantError(t, err, crdset.ErrBlocked, "the cluster has the standard channel ("+f.name("Route")+")"); f.exists("TCPRoute") {
		t.Error("a second channel was installed")
	}

	report := f.install(f.all("1.0.0", f.bundled("Route", "v1.5.0", "standard"), f.bundled("Grant", "v1.5.0", "standard")))
	wantFinding(t, f.result(report, "Grant").Findings, crdset.Warning, f.name("Route")+" stays at v1.4.0")

	f.foreign(tcp) // the way to mix them on purpose
	f.install(experimental)
}

// forbidUnsafeUpgrades has the effect of Gateway API's admission policy on the fixture's group: no
// write leaves a bundle before v1.5, or takes a CRD off the standard channel.
func (f *fixture) forbidUnsafeUpgrades() (lift func()) {
	f.Helper()
	client := kubernetes.NewForConfigOrDie(f.admin).AdmissionregistrationV1()
	name := metav1.ObjectMeta{Name: f.group}
	must(client.ValidatingAdmissionPolicies().Create(f.Context(), &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"apiextensions.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"customresourcedefinitions"}},
		}}}},
		MatchConditions: []registrationv1.MatchCondition{{Name: "group", Expression: fmt.Sprintf("object.spec.group == %q", f.group)}},
		Validations: []registrationv1.Validation{
			{Expression: fmt.Sprintf("object.metadata.annotations[%q] >= 'v1.5'", bundleVersion), Message: "too old"},
			{Expression: fmt.Sprintf("oldObject == null || object.metadata.annotations[%q] == 'standard'", bundleChannel), Message: "not standard"},
		},
	}}, metav1.CreateOptions{}))(f)
	must(client.ValidatingAdmissionPolicyBindings().Create(f.Context(), &registrationv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: f.group, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny}},
	}, metav1.CreateOptions{}))(f)
	denies := func() bool {
		_, err := f.crds.Create(f.Context(), f.bundled("Probe", "v1.0.0", "standard"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	}
	testcluster.Eventually(f, "the policy to take effect", denies)
	return func() {
		if err := client.ValidatingAdmissionPolicyBindings().Delete(f.Context(), f.group, metav1.DeleteOptions{}); err != nil {
			f.Fatal(err)
		}
		testcluster.Eventually(f, "the policy to go", func() bool { return !denies() })
	}
}

func TestNoWriteOrAdviceRunsIntoGatewayAPIsPolicy(t *testing.T) {
	f := newKubeFixture(t)
	f.skipBefore(30, "ValidatingAdmissionPolicy")
	f.install(f.all("1.0.0", f.bundled("Route", "v1.2.0", "standard")))
	f.foreign(shortName(f.bundled("Grant", "v1.2.0", "standard"), "stray"))
	lift := f.forbidUnsafeUpgrades()
	f.proxy.Take()

	restamp := f.all("1.1.0", f.bundled("Route", "v1.2.0", "standard"))
	f.install(restamp)
	must(f.try(crdset.Verify, restamp))(t)
	f.wantNoWrites()

	_, err := f.try(crdset.Install, f.all("1.2.0", f.bundled("Route", "v1.3.0", "standard"), f.bundled("New", "v1.5.0", "standard")))
	if wantError(t, err, crdset.ErrBlocked, "too old"); f.exists("New") {
		t.Error("a part of the bundle was written")
	}

	f.install(f.all("2.0.0", f.bundled("Route", "v1.5.0", "standard"), f.bundled("Grant", "v1.5.0", "standard")), crdset.WithAdopt())
	f.wantBundle("Grant", "v1.5.0")
	if names := f.live("Grant").Spec.Names.ShortNames; len(names) > 0 {
		t.Errorf("the adoption left the short names %v", names)
	}

	route := f.bundled("Route", "v1.5.0", "experimental")
	experimental := f.all("3.0.0", route)
	f.refused(crdset.Install, experimental, "remove Gateway API's safe-upgrades admission policy if it is installed, and apply the other channel's whole bundle")
	lift()
	must(f.crds.Patch(t.Context(), route.Name, types.ApplyPatchType, must(json.Marshal(route))(t), metav1.PatchOptions{FieldManager: "kubectl", Force: ptr.To(true)}))(t)
	f.install(experimental)
}

func TestGatewayAPIMarksAreRespected(t *testing.T) {
	const dev = "v0.0.0-dev"
	for _, tc := range []struct {
		name                 string
		live, ours, channel  string
		adopted, ownUpgraded crdset.Action
	}{
		{"a later bundle", "v1.2.0", "v1.10.0", "standard", crdset.Update, crdset.Update},
		{"an earlier bundle", "v1.10.0", "v1.2.0", "standard", crdset.Newer, crdset.Newer},
		{"another channel", "v1.2.0", "v1.3.0", "experimental", crdset.External, crdset.Blocked},
		{"a main-branch build over a release", "v1.0.0", dev, "standard", crdset.Update, crdset.Update},
		{"a release over a main-branch build", dev, "v1.0.0", "standard", crdset.Newer, crdset.Update},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			f.foreign(f.bundled("Theirs", tc.live, "standard"))
			f.install(f.all("1.0.0", f.bundled("Our", tc.live, "standard")))
			report, _ := f.try(crdset.Plan, f.all("2.0.0", f.bundled("Theirs", tc.ours, tc.channel), f.bundled("Our", tc.ours, tc.channel)), crdset.WithAdopt())
			got := []crdset.Action{f.result(report, "Theirs").Action, f.result(report, "Our").Action}
			if diff := cmp.Diff([]crdset.Action{tc.adopted, tc.ownUpgraded}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
