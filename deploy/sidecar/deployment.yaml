apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      containers:
        - name: agent
          image: example.com/your-agent:1.0
          env:
            - {name: TOOLCAR_ADDRESS, value: "unix:/run/toolcar/toolcar.sock"}
          volumeMounts:
            - {name: toolcar-socket, mountPath: /run/toolcar}
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

      # To add toolcar to a pod of your own, copy from here to the end.

      # The application stops first. toolcar then needs its longest tool timeout plus 3 s.
      terminationGracePeriodSeconds: 45
      initContainers:
        - name: toolcar
          image: toolcar:0.1.0
          # A native sidecar: ready before the application starts, and stopped after it.
          restartPolicy: Always
          args: [serve, /tools]
          env:
            - {name: TOOLCAR_LISTEN, value: "unix:/run/toolcar/toolcar.sock,127.0.0.1:50051"}
            # The application has another user id. Only containers with the volume see the socket.
            - {name: TOOLCAR_SOCKET_MODE, value: "666"}
            # The kubelet and Prometheus dial the pod's address. Neither port serves tools.
            - {name: TOOLCAR_HEALTH_LISTEN, value: "0.0.0.0:50052"}
            - {name: TOOLCAR_METRICS_LISTEN, value: "0.0.0.0:9464"}
            - {name: TOOLCAR_RELOAD, value: "true"}
            - {name: XDG_STATE_HOME, value: /var/lib/toolcar}
          ports:
            - {name: toolcar-metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 1
            # Longer than --import-timeout, so that a slow import is reported as one.
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: toolcar-tools, mountPath: /tools, readOnly: true}
            - {name: toolcar-socket, mountPath: /run/toolcar}
            - {name: toolcar-state, mountPath: /var/lib/toolcar}
            - {name: toolcar-tmp, mountPath: /tmp}
      volumes:
        - {name: toolcar-tools, configMap: {name: toolcar-tools}}
        - {name: toolcar-socket, emptyDir: {}}
        - {name: toolcar-state, emptyDir: {}}
        - {name: toolcar-tmp, emptyDir: {}}
