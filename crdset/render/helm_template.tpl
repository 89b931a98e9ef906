{{- /*
Written by crdset render. This template is the same in every chart: the CRDs and the groups are
data under files/, which Helm does not evaluate.
*/ -}}
{{- $index := .Files.Get "files/index.yaml" | fromYaml -}}
{{- if not (hasKey $index "always") -}}
  {{- fail "files/index.yaml is missing or damaged; render the chart again" -}}
{{- end -}}
{{- $wanted := dict -}}
{{- range $index.always -}}
  {{- $_ := set $wanted . true -}}
{{- end -}}
{{- range $group := $index.groups -}}
  {{- /* The first path that holds a boolean decides, so it is read last. */ -}}
  {{- $on := $group.default -}}
  {{- range $path := reverse $group.condition -}}
    {{- $value := $.Values -}}
    {{- range $key := $path -}}
      {{- if kindIs "map" $value -}}
        {{- $value = get $value $key -}}
      {{- else -}}
        {{- $value = "" -}}
      {{- end -}}
    {{- end -}}
    {{- if kindIs "bool" $value -}}
      {{- $on = $value -}}
    {{- end -}}
  {{- end -}}
  {{- if $on -}}
    {{- if hasKey $group "conflict" -}}
      {{- fail $group.conflict -}}
    {{- end -}}
    {{- range $group.files -}}
      {{- $_ := set $wanted . true -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $file := keys $wanted | sortAlpha }}
---
{{ $.Files.Get $file | required (printf "%s is missing; render the chart again" $file) }}
{{- end -}}
