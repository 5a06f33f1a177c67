# toolcar as a service of its own, for many applications. Needs Kubernetes 1.30 or later,
# and the three Secrets that docs/deployment.md creates.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../sidecar
  - service.yaml
  - valkey.yaml
patches:
  - path: without-the-application.yaml
    target: {kind: Deployment, name: agent}
  - path: deployment.yaml
