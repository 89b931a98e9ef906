package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/crdset/go-crdset/crdset/render/internal/yamlwrite"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// A document is one CRD whose labels and annotations can be changed. The rest stays as raw JSON,
// which keeps the fields that the Go types lack, and every digit.
type document struct {
	root, metadata      map[string]json.RawMessage
	labels, annotations map[string]string
}

func (r *renderer) document(name string) (document, error) {
	manifest, err := r.manifest(name)
	if err != nil {
		return document{}, err
	}
	var d document
	d.labels, d.annotations = manifest.Marks()
	data, err := manifest.JSON()
	if err == nil {
		err = json.Unmarshal(data, &d.root)
	}
	if err == nil {
		err = json.Unmarshal(d.root["metadata"], &d.metadata)
	}
	if err == nil && (r.argoCD || r.flux) {
		d.root["spec"], err = asStored(d.root["spec"])
	}
	if err != nil {
		return document{}, fmt.Errorf("reading %s: %w", name, err)
	}
	if version := r.set.Catalog().Version(); version != "" {
		d.annotations[definition.VersionAnnotation] = version
	}
	d.markToKeep()
	if r.argoCD {
		d.markForArgoCD(r.overrides)
	}
	if r.flux {
		d.setForFlux("substitute", "disabled")
	}
	return d, checkPortable(name, data)
}

func (d document) yaml() (data []byte, err error) {
	if err := errors.Join(d.setMarks("labels", d.labels), d.setMarks("annotations", d.annotations)); err != nil {
		return nil, err
	}
	d.root["metadata"], err = json.Marshal(d.metadata)
	if err != nil {
		return nil, err
	}
	// Kustomize writes annotations anew, and one of several lines as a block that it cannot read
	// back if a tab comes first. Inside braces it uses quotes.
	for _, value := range d.annotations {
		if strings.HasPrefix(value, "\t") && strings.Contains(value, "\n") {
			return yamlwrite.MarshalWithFlow(d.root, "metadata")
		}
	}
	return yamlwrite.Marshal(d.root)
}

func (d document) setMarks(key string, marks map[string]string) (err error) {
	delete(d.metadata, key)
	if len(marks) > 0 {
		d.metadata[key], err = json.Marshal(marks)
	}
	return err
}
