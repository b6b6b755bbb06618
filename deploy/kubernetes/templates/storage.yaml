{{- if not .Values.secrets.stageToken }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (printf "%s-stage-token" (include "legato.name" .)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "legato.metadata" (dict "root" . "component" "stage-token") | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 43 | b64enc) $existing | quote }}
{{- end }}
{{- with .Values.deployFile }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "legato.metadata" (dict "root" $ "component" "deploy") | nindent 2 }}
data:
  deploy.yaml: {{ toJson . }}
{{- end }}
{{- if not .Values.voices.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "legato.metadata" (dict "root" . "component" "voices") | nindent 2 }}
  annotations:
    # Uploaded voices outlive the release.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.voices.accessMode }}]
  {{- with .Values.voices.storageClass }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.voices.size }}
{{- end }}
