{{- if .Values.podMonitor.enabled }}
{{- $monitor := .Values.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "unclone.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "unclone.labels" . | fromYaml) $monitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "unclone.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: api
      path: /metrics
      interval: {{ quote $monitor.interval }}
      authorization:
        type: Bearer
        credentials:
          name: {{ quote $monitor.secret }}
          key: {{ quote $monitor.key }}
      {{- if .Values.tls.secret }}
      scheme: https
      tlsConfig:
        serverName: {{ quote $monitor.serverName }}
        {{- with $monitor.caKey }}
        ca:
          secret:
            name: {{ quote $.Values.tls.secret }}
            key: {{ quote . }}
        {{- end }}
      {{- end }}
{{- end }}
