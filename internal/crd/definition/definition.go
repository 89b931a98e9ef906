// Package definition holds one CRD in the form that crdset stores and sends.
//
// A CRD is split in two: its outline, which is small and which overrides change, and its
// spec.versions, which holds the schemas and is only ever copied. Planning needs no more
// than the outline and a digest of the versions.
package definition

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdset/go-crdset/internal/input/yamlread"
)

// The marks that crdset puts on a live CRD.
const (
	Prefix            = "crdset.io/"
	OwnerLabel        = Prefix + "owner"
	VersionAnnotation = Prefix + "version"
	DigestAnnotation  = Prefix + "digest"
)

// InjectCAAnnotation tells cert-manager which certificate's CA to put in a conversion webhook.
const InjectCAAnnotation = "cert-manager.io/inject-ca-from"

// Definition is a CRD. Its JSON form is part of the pack format.
type Definition struct {
	Name     string    `json:"name"`
	Group    string    `json:"group"`
	Names    Names     `json:"names"` // with the server's defaults filled in
	Scope    string    `json:"scope"`
	Versions []Version `json:"versions"`
	// Outline is the CRD without spec.versions, as one line of JSON.
	Outline []byte `json:"-"`
	// Digest covers spec.versions.
	Digest string `json:"digest"`
	// Size is that of the whole CRD as compact JSON.
	Size int `json:"size"`
	// Extends is set if the CRD's last change is known to have only added to it.
	Extends *Earlier `json:"extends,omitempty"`

	// ReadVersions returns spec.versions as canonical JSON, which the caller must not change.
	ReadVersions func() ([]byte, error) `json:"-"`
}

// Names are the names that a CRD claims.
type Names = apiextensionsv1.CustomResourceDefinitionNames

// Version is a version of a CRD, without its schema.
type Version struct {
	Name               string `json:"name"`
	Served             bool   `json:"served,omitempty"`
	Storage            bool   `json:"storage,omitempty"`
	Deprecated         bool   `json:"deprecated,omitempty"`
	DeprecationWarning string `json:"deprecationWarning,omitempty"`
}

// Sum returns the digest of data, with the name of its algorithm.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// JSON returns the whole CRD, without overrides.
func (d *Definition) JSON() ([]byte, error) {
	m, err := d.Apply(Overrides{})
	if err != nil {
		return nil, err
	}
	return m.JSON()
}

// SplitVersions returns the spec.versions of what JSON wrote, after checking its digest.
func (d *Definition) SplitVersions(whole []byte) ([]byte, error) {
	// Cutting at the key saves parsing the schemas. It misleads only if the outline has that key too.
	_, versions, _ := bytes.Cut(whole, []byte(versionsKey))
	versions = bytes.TrimSuffix(versions, []byte(tail))
	if Sum(versions) == d.Digest {
		return versions, nil
	}
	if _, versions, err := split(whole); err == nil && Sum(versions) == d.Digest {
		return versions, nil
	}
	return nil, fmt.Errorf("%s does not match its digest", d.Name)
}

func (d *Definition) setVersions(versions []byte) {
	d.Digest = Sum(versions)
	d.Size = len(d.Outline) + len(versionsKey) + len(versions)
	d.ReadVersions = func() ([]byte, error) { return versions, nil }
}

// WithoutDescriptions returns a copy whose schemas have no descriptions.
func (d *Definition) WithoutDescriptions() (*Definition, error) {
	whole, err := d.JSON()
	if err != nil {
		return nil, err
	}
	doc, _, err := yamlread.Single(d.Name, whole)
	if err != nil {
		return nil, err
	}
	whole, err = doc.CRDWithoutDescriptions()
	if err != nil {
		return nil, err
	}
	_, versions, err := split(whole)
	stripped := *d
	stripped.Extends = nil
	stripped.setVersions(versions)
	return &stripped, err
}

// object is JSON whose fields may be unknown to the Go types. Its numbers are json.Number.
type object = map[string]any

const (
	versionsKey = `,"versions":`
	tail        = "}}"
)

func decode(data []byte) (o object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&o)
	return o, err
}

func encode[T object | string](value T) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return yamlread.SafeJSON(bytes.TrimSpace(b.Bytes())), err
}

func split(whole []byte) (outline object, versions []byte, err error) {
	var root, spec map[string]json.RawMessage
	if err := json.Unmarshal(whole, &root); err != nil {
		return nil, nil, err
	}
	if err := json.Unmarshal(root["spec"], &spec); err != nil {
		return nil, nil, err
	}
	versions = spec["versions"]
	delete(spec, "versions")
	root["spec"], err = json.Marshal(spec)
	if err != nil {
		return nil, nil, err
	}
	small, err := json.Marshal(root)
	if err != nil {
		return nil, nil, err
	}
	outline, err = decode(small)
	return outline, versions, err
}

// child returns the object at a path, or nil.
func child(o object, path ...string) object {
	for _, key := range path {
		o, _ = o[key].(object)
	}
	return o
}
