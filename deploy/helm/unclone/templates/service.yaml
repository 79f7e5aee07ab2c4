apiVersion: v1
kind: Service
metadata:
  name: {{ include "unclone.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "unclone.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ quote .Values.service.type }}
  selector: {{- include "unclone.selector" . | nindent 4 }}
  ports:
    - name: api
      port: {{ int .Values.port }}
      targetPort: api
