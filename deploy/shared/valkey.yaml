apiVersion: v1
kind: Service
metadata:
  name: toolcar-valkey
spec:
  selector: {app.kubernetes.io/name: toolcar-valkey}
  ports:
    - {name: valkey, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: toolcar-valkey
spec:
  serviceName: toolcar-valkey
  selector:
    matchLabels: {app.kubernetes.io/name: toolcar-valkey}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolcar-valkey}
    spec:
      automountServiceAccountToken: false
      securityContext: {fsGroup: 999}
      containers:
        - name: valkey
          image: valkey/valkey:8-alpine
          command: [valkey-server]
          # A lost idempotency record lets a call run twice: nothing is evicted, and all is on disk.
          args: [
            --port, "6379", --dir, /data, --requirepass, $(PASSWORD),
            --appendonly, "yes", --appendfsync, always,
            --maxmemory, 1536mb, --maxmemory-policy, noeviction,
          ]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: toolcar-valkey, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            runAsGroup: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: toolcar-valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: toolcar-valkey}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: toolcar}
      ports:
        - port: 6379
