package referrers

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdset/go-crdset/internal/crd/definition"
)

// ClientsAnnotation holds [Clients] as JSON. A migration moves objects' managedFields off a version,
// after which only this tells who wrote through it.
const ClientsAnnotation = definition.Prefix + "clients"

// Clients are the field managers that wrote a kind's objects, by the version that they used.
type Clients map[string][]string

// ClientsOf returns what migrations have recorded on a CRD.
func ClientsOf(crd *metav1.ObjectMeta) Clients {
	var clients Clients
	if json.Unmarshal([]byte(crd.Annotations[ClientsAnnotation]), &clients) != nil || clients == nil {
		return Clients{}
	}
	return clients
}

// Add records a client, unless the version has many already.
func (c Clients) Add(version, manager string) {
	const most = 20
	if i, found := slices.BinarySearch(c[version], manager); !found && len(c[version]) < most {
		c[version] = slices.Insert(c[version], i, manager)
	}
}

// String returns the value of [ClientsAnnotation].
func (c Clients) String() string {
	data, _ := json.Marshal(map[string][]string(c)) // it has only strings
	return string(data)
}
