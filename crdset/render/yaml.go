package render

import (
	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/outdir"
)

// YAML returns the set's CRDs as one stream, each after those that it depends on. Apply it with
// `kubectl apply --server-side`: large CRDs do not fit the annotation of a client-side apply.
func YAML(set *catalog.Set, opts ...Option) ([]byte, error) {
	r, err := newRenderer(set, "", opts)
	if err != nil {
		return nil, err
	}
	stream := []byte(outdir.Header)
	for _, name := range set.Graph().Order() {
		data, err := r.yaml(name, nil)
		if err != nil {
			return nil, err
		}
		stream = append(append(stream, "---\n"...), data...)
	}
	return stream, nil
}
