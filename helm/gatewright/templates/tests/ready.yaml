apiVersion: v1
kind: Pod
metadata:
  {{- include "gatewright.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "gatewright.pod" (list . "test" .Values.defaults) | nindent 2 }}
  containers:
    - name: test
      {{- include "gatewright.image" (list .Values.image .Chart.AppVersion) | nindent 6 }}
      command:
        - python
        - -c
        - |
          import sys, time, urllib.request

          deadline = time.monotonic() + 60
          for host in sys.argv[1:]:
              while True:
                  try:
                      urllib.request.urlopen(f"http://{host}:8080/readyz", timeout=5)
                      break
                  except OSError as error:
                      if time.monotonic() > deadline:
                          sys.exit(f"{host} is not ready: {error}")
                      time.sleep(1)
              print(host, "is ready")
      args:
        {{- range splitList " " (include "gatewright.services" .) }}
        - {{ include "gatewright.name" $ }}-{{ . }}
        {{- end }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 64Mi}
      {{- include "gatewright.containerSecurity" . | nindent 6 }}
