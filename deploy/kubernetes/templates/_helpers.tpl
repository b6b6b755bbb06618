{{/* Short enough to leave room for a suffix within a DNS label. */}}
{{- define "legato.name" -}}
{{- ternary .Release.Name (printf "%s-legato" .Release.Name) (contains "legato" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* Of all that a gateway and its stages must agree on: the release and the deploy file. */}}
{{- define "legato.checksum" -}}
{{- $release := coalesce .Values.gateway.tag .Values.images.tag .Chart.AppVersion -}}
{{- list $release .Values.deploy .Values.deployFile .Values.model | toJson | sha256sum | trunc 8 -}}
{{- end }}

{{/* YAML with a list `stages`: for each stage of each model, its `stage`, `model`, `component` and `values`. */}}
{{- define "legato.stages" -}}
{{- $stages := list }}
{{- range $stage := list "talker" "code2wav" }}
{{- $stages = append $stages (dict "stage" $stage "model" "" "component" $stage "values" (get $.Values $stage)) }}
{{- range $model, $own := $.Values.furtherModels }}
{{- if not (regexMatch "^[A-Za-z0-9]([A-Za-z0-9_.-]{0,22}[A-Za-z0-9])?$" $model) }}
{{- fail (printf "furtherModels.%s: here a name has at most 24 characters, and a letter or digit at each end" $model) }}
{{- end }}
{{- $values := mergeOverwrite (deepCopy $.Values.furtherModelDefaults) (get ($own | default dict) $stage | default dict) }}
{{- $component := printf "%s-%s" $stage (regexReplaceAll "[_.]" (lower $model) "-") }}
{{- $stages = append $stages (dict "stage" $stage "model" $model "component" $component "values" $values) }}
{{- end }}
{{- end }}
{{- dict "stages" $stages | toYaml }}
{{- end }}

{{/* The value of --talker or --code2wav. Takes a dict of `root`, `stage` and `port`. */}}
{{- define "legato.stageAddresses" -}}
{{- $addresses := list }}
{{- range (include "legato.stages" .root | fromYaml).stages }}
{{- if eq .stage $.stage }}
{{- $service := include "legato.stageService" (dict "root" $.root "component" .component) }}
{{- $addresses = append $addresses (printf "%s=%s:%d" .model $service $.port | trimPrefix "=") }}
{{- end }}
{{- end }}
{{- join "," $addresses }}
{{- end }}

{{/* The helpers below take a dict of `root`, `component` and that component's `values`. */}}
{{- define "legato.selector" -}}
app.kubernetes.io/name: legato
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "legato.labels" -}}
{{ include "legato.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "legato.metadata" -}}
name: {{ include "legato.name" .root }}-{{ .component }}
labels:
  {{- include "legato.labels" . | nindent 2 }}
{{- end }}

{{/* Named by the checksum, so that in an upgrade each gateway finds only the stages of its own. */}}
{{- define "legato.stageService" -}}
{{ include "legato.name" .root | trunc (min 44 (sub 53 (len .component)) | int) | trimSuffix "-" }}-{{ .component }}-{{ include "legato.checksum" .root }}
{{- end }}

{{/* Also takes `metricsPort`. */}}
{{- define "legato.podMetadata" -}}
labels:
  {{- include "legato.labels" . | nindent 2 }}
  legato/deploy: {{ include "legato.checksum" .root | quote }}
annotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: {{ .metricsPort | quote }}
  {{- if and (eq .component "gateway") .root.Values.secrets.tls }}
  prometheus.io/scheme: https
  {{- end }}
  {{- with .values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "legato.pod" -}}
# Service links would set LEGATO_* variables, which the services read as flags.
enableServiceLinks: false
automountServiceAccountToken: false
terminationGracePeriodSeconds: {{ .root.Values.terminationGracePeriodSeconds }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- with .root.Values.images.pullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick .values "runtimeClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $key }}:
  {{- toYaml $value | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "legato.container" -}}
{{- $images := .root.Values.images -}}
{{- $service := .stage | default .component -}}
name: {{ $service }}
image: "{{ $images.prefix }}legato-{{ $service }}:{{ coalesce .values.tag $images.tag .root.Chart.AppVersion }}"
imagePullPolicy: {{ $images.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
{{- end }}

{{/* Takes whether a new pod on another node could mount the volumes while an old one runs. */}}
{{- define "legato.strategy" -}}
{{- if . -}}
type: RollingUpdate
rollingUpdate:
  maxUnavailable: 0
{{- else -}}
type: Recreate
{{- end }}
{{- end }}

{{/* Takes a list of the variable, the Secret and its key. */}}
{{- define "legato.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef:
      name: {{ index . 1 | quote }}
      key: {{ index . 2 }}
{{- end }}

{{- define "legato.stageToken" -}}
{{- $secret := .Values.secrets.stageToken | default (printf "%s-stage-token" (include "legato.name" .)) -}}
{{- include "legato.secretVariable" (list "LEGATO_STAGE_TOKEN" $secret "token") -}}
{{- end }}
