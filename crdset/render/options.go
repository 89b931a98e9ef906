package render

// An Option changes what [YAML], [Helm] or [Kustomize] renders.
type Option func(*renderer)

// WithArgoCD writes each CRD so that Argo CD applies it server-side, in sync wave -1, and sees no
// difference after a sync. For another wave, set the annotation argocd.argoproj.io/sync-wave in the
// selection's overrides.
func WithArgoCD() Option { return func(r *renderer) { r.argoCD = true } }

// WithFlux writes each CRD so that Flux substitutes no variables in its text, and sees no
// difference after it has applied it.
func WithFlux() Option { return func(r *renderer) { r.flux = true } }

// WithPrevious gives the output that this one replaces. A selection of the newest versions then
// also keeps the versions of that output, since a cluster may have objects in them. [Helm] and
// [Kustomize] find the output in their folder by themselves.
func WithPrevious(yaml []byte) Option {
	return func(r *renderer) { r.previous = append(r.previous, yaml) }
}
