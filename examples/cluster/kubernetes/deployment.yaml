apiVersion: apps/v1
kind: Deployment
metadata:
  name: warren
spec:
  replicas: 3
  # Includes the time that a new pod takes to compile every deployed plugin.
  progressDeadlineSeconds: 1800
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: warren }
  template:
    metadata:
      labels: { app.kubernetes.io/name: warren }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before the signal, `shutdown_grace`, and time to close the store.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: warren }
      containers:
        - name: warren
          image: warren
          args: [serve, /agents, --config, /etc/warren/warren.toml, --data, /data, --listen, "0.0.0.0:8000"]
          envFrom:
            - secretRef: { name: warren }
          ports:
            - { name: http, containerPort: 8000 }
          # A host answers only once it has compiled the plugins in its directory.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          # A new pod is ready once it has compiled the plugins in the database.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # A host refuses new messages from the signal on, so the Service must stop sending them first.
            preStop:
              sleep: { seconds: 5 }
          # The host divides this limit: 2 GiB for sandboxes, 1 GiB for compilers, and 1 GiB for buffers and itself.
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/warren, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: warren }
        # Only compiled code and unpacked plugin files, which a new host rebuilds from the database.
        - name: data
          emptyDir: { sizeLimit: 10Gi }
