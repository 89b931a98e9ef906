package render

import (
	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/outdir"
)

// YAML returns the set's CRDs as one stream, each after those that it depends on. Apply it with
// `kubectl apply --server-side`: large CRDs do not fit the annotation of a client-side apply.
func YAML(set *catalog.Set, opts ...Option) ([]byte, error) {
	if set == nil {
		return nil, errNoSet
	}
	o := newOptions(opts)
	stream := []byte(outdir.Header)
	for _, name := range set.Graph().Order() {
		crd, err := readCRD(set, name, o)
		if err != nil {
			return nil, err
		}
		data, err := crd.yaml()
		if err != nil {
			return nil, err
		}
		stream = append(append(stream, "---\n"...), data...)
	}
	return stream, nil
}
