package schemadiff_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/internal/crd/schemadiff"
	"github.com/crdset/go-crdset/internal/testing/corpus"
)

func TestRealUpgrades(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		losses   []string // all of them
		among    []string // some of the other changes
	}{{
		from: "prometheus-operator-v0.76.0", to: "prometheus-operator",
		// Both fields were renamed by a change of case.
		losses: []string{
			"Alertmanager v1|spec.alertmanagerConfiguration.global.httpConfig.proxyURL|prunes|field removed",
			"ScrapeConfig v1alpha1|spec.NomadSDConfigs|prunes|field removed",
		},
		among: []string{
			"ScrapeConfig v1alpha1|spec.nomadSDConfigs|loosens|field added",
			"ServiceMonitor v1||breaks|status subresource added, so creates and updates of the object now drop its status",
		},
	}, {
		from: "gateway-api-standard-v1.0.0", to: "gateway-api-standard",
		among: []string{
			"Gateway ||loosens|storage version changed from v1beta1 to v1",
			"HTTPRoute v1|spec.rules|tightens|minItems of 1 added",
			"HTTPRoute v1|spec.rules[].matches|loosens|maxItems changed from 8 to 64",
			"ReferenceGrant v1alpha2||breaks|served version withdrawn",
		},
	}} {
		t.Run(tc.to, func(t *testing.T) {
			next := readSet(t, tc.to)
			var all, losses []string
			for name, live := range readSet(t, tc.from) {
				changes := schemadiff.Compare(live, next[name])
				for i, line := range lines(changes) {
					line = live.Spec.Names.Kind + " " + line
					all = append(all, line)
					if changes[i].Effect == schemadiff.Prunes {
						losses = append(losses, line)
					}
				}
			}
			slices.Sort(losses)
			if diff := cmp.Diff(tc.losses, losses); diff != "" {
				t.Errorf("losses (-want +got):\n%s", diff)
			}
			for _, line := range tc.among {
				if !slices.Contains(all, line) {
					t.Errorf("no change %q", line)
				}
			}
		})
	}
}

func TestRealSetsEqualWhatTheServerMakesOfThem(t *testing.T) {
	for _, set := range []string{"kcc", "istio", "cert-manager", "gateway-api-experimental", "prometheus-operator", "olm-v0"} {
		t.Run(set, func(t *testing.T) {
			for name, sent := range readSet(t, set) {
				defaulted := sent.DeepCopy()
				apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(defaulted)
				var internal apiextensions.CustomResourceDefinition
				var live apiextensionsv1.CustomResourceDefinition
				if err := errors.Join(
					apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(defaulted, &internal, nil),
					apiextensionsv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(&internal, &live, nil),
				); err != nil {
					t.Fatal(err)
				}
				if changes := schemadiff.Compare(&live, sent); len(changes) > 0 {
					t.Errorf("%s: %q", name, lines(changes))
				}
			}
		})
	}
}

func readSet(t *testing.T, set string) map[string]*apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	all := map[string]*apiextensionsv1.CustomResourceDefinition{}
	for crd := range corpus.CRDs(t, set) {
		all[crd.Name] = crd
	}
	return all
}
