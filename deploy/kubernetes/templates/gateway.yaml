{{- $this := dict "root" . "component" "gateway" "values" .Values.gateway "metricsPort" 8000 }}
{{- $name := include "legato.name" . }}
{{- $values := .Values.gateway }}
{{- $sharedVoices := or .Values.voices.existingClaim (eq .Values.voices.accessMode "ReadWriteMany") }}
{{- $several := or $values.autoscaling.enabled (gt (int $values.replicas) 1) }}
{{- if and $several (not $sharedVoices) }}
{{- fail "several gateways must share their voices: set voices.accessMode=ReadWriteMany, or voices.existingClaim" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "legato.metadata" $this | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    {{- include "legato.strategy" (or $several (eq .Values.voices.accessMode "ReadWriteMany")) | nindent 4 }}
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
            - name: LEGATO_DEPLOY
              value: {{ ternary .Values.deploy "/etc/legato/deploy/deploy.yaml" (empty .Values.deployFile) | quote }}
            - name: LEGATO_TALKER
              value: {{ include "legato.stageAddresses" (dict "root" . "stage" "talker" "port" 50052) | quote }}
            - name: LEGATO_CODE2WAV
              value: {{ include "legato.stageAddresses" (dict "root" . "stage" "code2wav" "port" 50053) | quote }}
            {{- with .Values.model }}
            - name: LEGATO_MODEL
              value: {{ quote . }}
            {{- end }}
            {{- include "legato.stageToken" . | nindent 12 }}
            {{- with .Values.secrets.apiKey }}
            {{- include "legato.secretVariable" (list "LEGATO_API_KEY" . "api-key") | nindent 12 }}
            {{- end }}
            {{- if .Values.secrets.tls }}
            - name: LEGATO_TLS_CERT
              value: /etc/legato/tls/tls.crt
            - name: LEGATO_TLS_KEY
              value: /etc/legato/tls/tls.key
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8000}
          {{- if $values.waitForEveryModel }}
          # So that an upgrade keeps the old gateway until the new one has all its models and voices.
          startupProbe:
            httpGet:
              path: /health?all=true
              port: http
              scheme: {{ ternary "HTTP" "HTTPS" (empty .Values.secrets.tls) }}
            periodSeconds: 2
            failureThreshold: 1800
          {{- end }}
          readinessProbe:
            httpGet:
              path: /health
              port: http
              scheme: {{ ternary "HTTP" "HTTPS" (empty .Values.secrets.tls) }}
            periodSeconds: 2
          # Not /health: restarting a gateway would not bring a stage back.
          livenessProbe:
            tcpSocket:
              port: http
            failureThreshold: 6
          lifecycle:
            preStop:
              # Until the Service has stopped sending new connections here.
              exec:
                command: [sleep, "5"]
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          volumeMounts:
            - {name: voices, mountPath: /var/lib/legato/voices}
            {{- if .Values.deployFile }}
            - {name: deploy, mountPath: /etc/legato/deploy, readOnly: true}
            {{- end }}
            {{- if .Values.secrets.tls }}
            - {name: tls, mountPath: /etc/legato/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: voices
          persistentVolumeClaim:
            claimName: {{ .Values.voices.existingClaim | default (printf "%s-voices" $name) }}
        {{- if .Values.deployFile }}
        - name: deploy
          configMap:
            name: {{ $name }}-deploy
        {{- end }}
        {{- with .Values.secrets.tls }}
        - name: tls
          secret:
            secretName: {{ . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "legato.metadata" $this | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "legato.selector" $this | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.service.grpcPort }}, targetPort: grpc}
    - {name: http, port: {{ .Values.service.httpPort }}, targetPort: http}
