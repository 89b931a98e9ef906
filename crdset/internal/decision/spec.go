package decision

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset/internal/report"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

func othersSupplyCA(m definition.Manifest, live *crd) bool {
	return m.LeavesCAToOthers() && definition.IsCA(definition.CABundle(live))
}

// SameSpec reports whether applying a manifest, whose typed form is next, leaves a live spec as it
// is. It does not count a CA that someone else supplies as a difference.
func SameSpec(m definition.Manifest, live, next *crd) bool {
	spec := live.Spec
	if othersSupplyCA(m, live) {
		spec.Conversion = spec.Conversion.DeepCopy()
		spec.Conversion.Webhook.ClientConfig.CABundle = nil
	}
	return sameJSON(spec, next.Spec)
}

// sameJSON compares as JSON values, since the server marshals defaults and enums anew.
func sameJSON[T any](a, b T) bool {
	return reflect.DeepEqual(a, b) || reflect.DeepEqual(jsonValue(a), jsonValue(b))
}

func jsonValue[T any](typed T) (value any) {
	data, _ := json.Marshal(typed) // it was decoded from JSON
	_ = json.Unmarshal(data, &value)
	return value
}

// NotStored names the fields under spec.versions that were sent, and that the stored CRD lacks or
// has another value for. It returns "" if there are none.
func NotStored(sent, stored *crd) string {
	if reflect.DeepEqual(sent.Spec.Versions, stored.Spec.Versions) {
		return ""
	}
	names := map[string]bool{}
	collectMissing(names, "versions", jsonValue(sent.Spec.Versions), jsonValue(stored.Spec.Versions))
	const most = 5
	return strings.Join(slices.Sorted(maps.Keys(names))[:min(len(names), most)], ", ")
}

func collectMissing(names map[string]bool, name string, sent, stored any) {
	sentObject, isObject := sent.(map[string]any)
	storedObject, bothObjects := stored.(map[string]any)
	sentList, isList := sent.([]any)
	storedList, _ := stored.([]any)
	switch {
	case isObject && bothObjects:
		for key, value := range sentObject {
			collectMissing(names, key, value, storedObject[key])
		}
	case isList && len(sentList) <= len(storedList):
		for i, value := range sentList {
			collectMissing(names, name, value, storedList[i])
		}
	case !reflect.DeepEqual(sent, stored):
		names[name] = true
	}
}

// NotStoredFinding is the warning for what [NotStored] returned.
func NotStoredFinding(fields string) catalog.Finding {
	return catalog.Finding{Severity: catalog.Warning, Code: report.CodeNotStored, Path: "spec.versions", Message: "the server did not store " + fields +
		" as sent: its version or feature gates lack that, or an admission webhook changed it; each install sends it again, so it takes effect once the cluster allows"}
}
