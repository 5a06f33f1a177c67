apiVersion: v1
kind: Service
metadata:
  name: toolcar
spec:
  selector: {app.kubernetes.io/name: toolcar}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: toolcar
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: toolcar}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        # One process takes all of a replica's calls, so scale out well before a whole core.
        target: {type: AverageValue, averageValue: 600m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolcar
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: toolcar}
