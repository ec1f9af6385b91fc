# One daemon, with its settings. docs/containers.md says how to make the Secret that it mounts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: heat-watchdog
data:
  heat-watchdog.toml: |
    [cloud]
    auth_url = "https://keystone-internal.openstack.svc:5000/v3"
    interface = "internal"
    application_credential_id = "REPLACE-ME"
    application_credential_secret_file = "/run/secrets/heat-watchdog/secret"
    cacert = "/run/secrets/ca/tls-ca-bundle.pem"

    [stacks.important]
    magnum = true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: heat-watchdog
spec:
  # A second replica would double the load on Heat.
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: heat-watchdog
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: heat-watchdog
          image: registry.example.com/heat-watchdog:0.1.0
          ports:
            - {name: http, containerPort: 18004}
          # Not /-/ready: a blind daemon must stay in the Service, so that it is scraped and can say why.
          readinessProbe:
            httpGet: {path: /-/healthy, port: http}
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/heat-watchdog, readOnly: true}
            - {name: credential, mountPath: /run/secrets/heat-watchdog, readOnly: true}
            - {name: ca, mountPath: /run/secrets/ca, readOnly: true}
            - {name: state, mountPath: /var/lib/heat-watchdog}
      volumes:
        - name: settings
          configMap: {name: heat-watchdog}
        - name: credential
          secret: {secretName: heat-watchdog}
        - name: ca
          secret: {secretName: combined-ca-bundle}
        # Use a PersistentVolumeClaim to keep the history when the pod moves.
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: heat-watchdog
spec:
  selector:
    app.kubernetes.io/name: heat-watchdog
  ports:
    - {name: http, port: 18004, targetPort: http}
