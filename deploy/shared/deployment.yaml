apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcar
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: toolcar}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toolcar}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {fsGroup: 65532}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: toolcar}
      containers:
        - name: toolcar
          env:
            - {name: TOOLCAR_LISTEN, value: "0.0.0.0:50051"}
            - {name: TOOLCAR_TLS_CERT, value: /etc/toolcar/tls/tls.crt}
            - {name: TOOLCAR_TLS_KEY, value: /etc/toolcar/tls/tls.key}
            - {name: TOOLCAR_TOKENS_FILE, value: /etc/toolcar/callers/callers.toml}
            # Workers inherit no variable that begins with TOOLCAR_.
            - name: TOOLCAR_VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: {name: toolcar-valkey, key: password}
            - {name: TOOLCAR_STATE, value: "redis://:$(TOOLCAR_VALKEY_PASSWORD)@toolcar-valkey:6379"}
            - {name: TOOLCAR_SOCKET_MODE, $patch: delete}
          ports:
            - {name: grpc, containerPort: 50051}
          lifecycle:
            # New connections arrive until every node has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: tls, mountPath: /etc/toolcar/tls, readOnly: true}
            - {name: callers, mountPath: /etc/toolcar/callers, readOnly: true}
            - {mountPath: /run/toolcar, $patch: delete}
      volumes:
        - {name: tls, secret: {secretName: toolcar-tls, defaultMode: 0440}}
        - {name: callers, secret: {secretName: toolcar-callers, defaultMode: 0440}}
        - {name: toolcar-socket, $patch: delete}
