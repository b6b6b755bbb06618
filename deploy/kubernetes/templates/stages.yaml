{{- range (include "legato.stages" . | fromYaml).stages }}
{{- $ports := ternary (list 50052 9101) (list 50053 9102) (eq .stage "talker") }}
{{- $port := first $ports }}
{{- $values := .values }}
{{- $this := dict "root" $ "component" .component "stage" .stage "values" $values "metricsPort" (last $ports) }}
{{- $gpus := int $values.gpus }}
{{- $resources := deepCopy $values.resources }}
{{- if $gpus }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" $gpus)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "legato.metadata" $this | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  progressDeadlineSeconds: 3600
  strategy:
    {{- $several := or $values.autoscaling.enabled (gt (int $values.replicas) 1) }}
    {{- $shared := has $.Values.models.accessMode (list "ReadWriteMany" "ReadOnlyMany") }}
    {{- include "legato.strategy" (or (not $.Values.models.existingClaim) $several $shared) | nindent 4 }}
  selector:
    matchLabels:
      {{- include "legato.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "legato.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "legato.pod" $this | nindent 6 }}
      containers:
        - {{ include "legato.container" $this | indent 10 | trim }}
          env:
            # A pod sees only its own GPUs, whatever the deploy file's `devices` say.
            - name: LEGATO_DEVICE
              value: {{ ternary "cpu" (printf "cuda:%s" (until $gpus | join ",")) (eq $gpus 0) | quote }}
            {{- include "legato.stageToken" $ | nindent 12 }}
            {{- with $.Values.secrets.hubToken }}
            {{- include "legato.secretVariable" (list "HF_TOKEN" . "token") | nindent 12 }}
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: {{ $port }}}
            - {name: metrics, containerPort: {{ last $ports }}}
          # An hour to be configured, download the model and warm up.
          startupProbe:
            grpc: {port: {{ $port }}}
            periodSeconds: 5
            failureThreshold: 720
          readinessProbe:
            grpc: {port: {{ $port }}}
            periodSeconds: 5
          # Turns leave a stuck replica at once. This only gets it back.
          livenessProbe:
            grpc: {port: {{ $port }}}
            timeoutSeconds: 5
            failureThreshold: 30
          resources:
            {{- toYaml $resources | nindent 12 }}
          volumeMounts:
            - {name: models, mountPath: /var/lib/legato/models}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: models
          {{- with $.Values.models.existingClaim }}
          persistentVolumeClaim:
            claimName: {{ . }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: shared-memory
          emptyDir: {medium: Memory}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "legato.stageService" $this }}
  labels:
    {{- include "legato.labels" $this | nindent 4 }}
spec:
  # The gateway picks a replica for each turn, so it needs every pod's address.
  clusterIP: None
  # A replica becomes ready only after a gateway has found and configured it.
  publishNotReadyAddresses: true
  selector:
    {{- include "legato.selector" $this | nindent 4 }}
    legato/deploy: {{ include "legato.checksum" $ | quote }}
  ports:
    - {name: grpc, port: {{ $port }}, targetPort: grpc}
    - {name: metrics, port: {{ last $ports }}, targetPort: metrics}
{{- end }}
