# An application with toolcar beside it. Needs Kubernetes 1.29 or later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
configMapGenerator:
  - name: toolcar-tools
    files:
      - tools/handlers.py
      - tools/tools.proto
    options:
      # A change reaches the running pods, which reload it. Without this it would replace them.
      disableNameSuffixHash: true
