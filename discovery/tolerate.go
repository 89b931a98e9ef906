package discovery

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/crdset/go-crdset/discovery/internal/absent"
	"github.com/crdset/go-crdset/discovery/internal/apis"
)

// Tolerate returns a copy of the config with which the kinds read as empty while their CRDs are
// absent. It works for typed, dynamic and metadata clients, and for their informers. It makes no
// request, and needs no right beyond discovery.
//
// While a kind is absent, a list is empty, a watch waits for the CRD, and a get, an update, a patch
// or a delete is NotFound. A create or an apply fails with an error that satisfies
// meta.IsNoMatchError. A kind that may have objects is never taken for absent: that stays an error.
//
// Each kind's plural must be the regular one, such as "policies" or "gateways". For any other, call
// [TolerateAs].
func Tolerate(config *rest.Config, kinds ...schema.GroupVersionKind) (*rest.Config, error) {
	plurals := map[schema.GroupVersionKind]string{}
	for _, kind := range kinds {
		plurals[kind] = ""
	}
	return TolerateAs(config, plurals)
}

// TolerateAs is [Tolerate] for kinds whose plurals are stated. An empty plural is the regular one.
// The config may be one that tolerates other kinds already.
func TolerateAs(config *rest.Config, plurals map[schema.GroupVersionKind]string) (*rest.Config, error) {
	if config == nil {
		return nil, errors.New("the config is nil")
	}
	if err := apis.Validate(slices.Collect(maps.Keys(plurals))...); err != nil {
		return nil, err
	}
	for kind, plural := range plurals {
		if err := absent.ValidateGroup(kind.Group); err != nil {
			return nil, err
		}
		if problems := validation.IsDNS1035Label(plural); plural != "" && len(problems) > 0 {
			return nil, fmt.Errorf("the plural %q of %s is malformed: give spec.names.plural of its CRD: %s",
				plural, apis.KindName(kind), strings.Join(problems, "; "))
		}
	}
	return absent.Config(config, plurals)
}
