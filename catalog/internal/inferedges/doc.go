// Package inferedges infers which CRDs refer to which from what their schemas say.
//
// Nothing here is guaranteed: a schema has no formal way to name the kind that a field refers to,
// so the package reads the conventions of CRD generators, and a wrong description gives a wrong
// edge. It knows no provider's services or resources by name. Each convention has a file:
//
//   - convention_ack.go: a *Ref or *Refs field that holds from.name;
//   - convention_aso_owner.go: an object described as a "reference to a GROUP/Kind resource";
//   - convention_aso_reference.go: an object with armId, group, kind and name;
//   - convention_config_connector.go: an object with an external field;
//   - convention_crossplane_provider_config.go: spec.providerConfigRef;
//   - convention_crossplane_upjet.go: a field described as "Reference to a Kind in LABEL to populate …";
//   - convention_default_kind.go: an object whose group and kind have defaults, as in Gateway API;
//   - convention_kind_enum.go: an object with a name, whose kind has an enum or a default, as in Flux.
//
// A reference that names no full API group is looked up only in the referrer's family: the API
// groups that differ from its own in the first label.
//
// Azure Service Operator's samples show only a part of the true edges, so they cannot measure
// precision. Its 294 CRDs get 251 edges beyond the owners, a few of them wrong. The median closure
// of one CRD is 9 and the largest 32, since a subnet alone brings eight more. An owner of any kind
// gives an edge to the topmost owner, the resource group.
//
// A provider config and its usage kind come from the resource's own API group or the one above it,
// which keeps a provider's cluster-scoped and namespaced halves apart.
//
// These give no edge: a Config Connector reference without external, a reference that accepts any
// kind or more than six, a field under status, and a reference that could mean several CRDs.
//
// [Scan] reads one CRD, and [Link] joins the results.
package inferedges
