package integration_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/crdset/go-crdset/crdset/render"
)

// That each role is enough is tested in package ctrlinstall, whose replicas run with it.
func TestOperatorRoleGrantsOnlyWhatItsSettingsNeed(t *testing.T) {
	set, _ := releases(t, "a.io")
	const (
		crds    = "groups=apiextensions.k8s.io,resources=customresourcedefinitions"
		named   = ",resourceNames=networks.net.a.io;others.a.io;servers.a.io"
		service = "groups=apiregistration.k8s.io,resources=apiservices,verbs=get"
		events  = "groups=events.k8s.io,resources=events,verbs=create"
	)
	for name, c := range map[string]struct {
		role render.Role
		want []string
	}{
		"verify": {render.Role{VerifyOnly: true, Selections: true}, []string{
			crds + ",verbs=get;list;watch",
			"groups=a.io,resources=others;servers,verbs=get;list;watch",
			"groups=net.a.io,resources=networks,verbs=get;list;watch",
			"groups=crdset.io,resources=crdselections,verbs=list;watch",
			"groups=crdset.io,resources=crdselections/status,verbs=update",
			service, events,
		}},
		"install": {render.Role{}, []string{
			crds + ",verbs=get;list;watch",
			crds + named + ",verbs=create;patch",
			crds + "/status" + named + ",verbs=patch",
			"groups=a.io,resources=others;servers,verbs=get;list;watch;patch",
			"groups=net.a.io,resources=networks,verbs=get;list;watch;patch",
			service, events,
		}},
		"everything": {render.Role{Selections: true, Prune: true}, []string{
			crds + ",verbs=get;list;watch",
			crds + named + ",verbs=create;patch;delete",
			crds + "/status" + named + ",verbs=patch",
			"groups=a.io,resources=others;servers,verbs=get;list;watch;patch",
			"groups=net.a.io,resources=networks,verbs=get;list;watch;patch",
			crds + ",resourceNames=crdselections.crdset.io,verbs=create;patch",
			"groups=crdset.io,resources=crdselections,verbs=list;watch",
			"groups=crdset.io,resources=crdselections/status,verbs=update",
			"groups=rbac.authorization.k8s.io,resources=clusterrolebindings;clusterroles;rolebindings;roles,verbs=list",
			"groups=admissionregistration.k8s.io,resources=mutatingadmissionpolicies;validatingadmissionpolicies,verbs=list",
			service, events,
		}},
	} {
		data, err := render.OperatorRBAC(set.Catalog(), c.role)
		check(t, err)
		same(t, name+": rules", len(c.want), len(decode[rbacv1.ClusterRole](t, string(data))[0].Rules))

		c.role.Markers = true
		data, err = render.OperatorRBAC(set.Catalog(), c.role)
		check(t, err)
		const marker = "// +kubebuilder:rbac:"
		same(t, name+": markers", marker+strings.Join(c.want, "\n"+marker)+"\n", string(data))
	}
	if _, err := render.OperatorRBAC(set.Catalog(), render.Role{VerifyOnly: true, Prune: true}); err == nil {
		t.Error("a role that only verifies may prune")
	}
}
