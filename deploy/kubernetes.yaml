# First: kubectl create secret generic witling --from-literal=token=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: witling
data:
  witling.toml: |
    [serve]
    allowed_hosts = ["witling"]
    memory_mib = 3072

    [[serve.tokens]]
    token = "${file:/run/secrets/witling/token}"

    [packages.files]
    source = "files"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: witling-state
spec:
  # docs/operating.md says what this file system must provide.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 110Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: witling
spec:
  replicas: 2
  selector:
    matchLabels: { app: witling }
  template:
    metadata:
      labels: { app: witling }
    spec:
      # Longer than any call.
      terminationGracePeriodSeconds: 320
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: witling
          image: witling
          ports:
            - { name: http, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          lifecycle:
            # Lets the Service stop sending requests before the listener closes.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/witling }
            - { name: token, mountPath: /run/secrets/witling }
            - { name: state, mountPath: /var/lib/witling }
            - { name: cache, mountPath: /var/cache/witling }
      volumes:
        - { name: config, configMap: { name: witling } }
        - { name: token, secret: { secretName: witling } }
        - { name: state, persistentVolumeClaim: { claimName: witling-state } }
        - { name: cache, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: witling
spec:
  selector: { app: witling }
  ports:
    - { port: 80, targetPort: http }
