package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// manyObjects measures the data-loss check: the plan for removing a field that no object holds, so
// that every one has to be read, and that for a new limit, so that every one has to be validated.
// Each of an object's entries takes about 67 bytes.
type manyObjects struct{ count, entries int }

func (m manyObjects) run(ctx context.Context, w *workspace) ([]sample, error) {
	s, err := startServer(ctx, w, 0, nil)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	text := props{Type: "string"}
	entries := props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(object(map[string]props{"n": text, "v": text}))}}
	limited := entries
	limited.MaxItems = new(int64(m.entries))
	withFields := func(verb string, fields map[string]props) (process, error) {
		file := w.path("things.yaml")
		if err := writeCRDs(file, syntheticCRD("large.example.com", "Thing", fields)); err != nil {
			return process{}, err
		}
		return w.launch(ctx, w.path(crdsetTool), verb, "--kubeconfig", s.kubeconfig, "-c", file, "--name", "bench", "*")
	}
	if _, err := withFields("install", map[string]props{"entries": entries, "unused": text}); err != nil {
		return nil, err
	}
	list := make([]string, m.entries)
	for i := range list {
		list[i] = fmt.Sprintf(`{"n":"name-%d","v":%q}`, i, strings.Repeat("x", 44))
	}
	var creates errgroup.Group
	creates.SetLimit(8)
	for i := range m.count {
		body := fmt.Appendf(nil, `{"apiVersion":"large.example.com/v1","kind":"Thing","metadata":{"name":"o%d"},"spec":{"entries":[%s]}}`, i, strings.Join(list, ","))
		creates.Go(func() error {
			return s.client.RESTClient().Post().AbsPath("/apis/large.example.com/v1/namespaces/default/things").
				SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
		})
	}
	if err := creates.Wait(); err != nil {
		return nil, err
	}
	removal, removalErr := withFields("plan", map[string]props{"entries": entries})
	limit, limitErr := withFields("plan", map[string]props{"entries": limited, "unused": text})
	on := fmt.Sprintf(", judged on %d objects of %d entries", m.count, m.entries)
	return []sample{removal.sample("a removed field"+on, crdsetTool), limit.sample("a new limit"+on, crdsetTool)}, errors.Join(removalErr, limitErr)
}
