{{- range prepend (include "legato.stages" . | fromYaml).stages (dict "component" "gateway" "values" .Values.gateway) }}
{{- $component := .component }}
{{- $this := dict "root" $ "component" $component }}
{{- $scaling := .values.autoscaling }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "legato.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "legato.selector" $this | nindent 6 }}
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "legato.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "legato.name" $ }}-{{ $component }}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    {{- if eq $component "gateway" }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $scaling.cpuPercent }}}
    {{- else }}
    - type: Pods
      pods:
        metric: {name: legato_stage_load}
        target: {type: AverageValue, averageValue: {{ quote $scaling.load }}}
    {{- end }}
  behavior:
    # One at a time: the turns of a replica that leaves must fit on those that stay.
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 60}
{{- end }}
{{- end }}
