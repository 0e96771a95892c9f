apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/disruption-budget.yaml
images:
  - name: warren
    newName: registry.example.com/warren
    newTag: 0.1.0
configMapGenerator:
  - name: warren
    files: [warren.toml]
    # Under a fixed name an edit reaches running hosts, which apply it live.
    options:
      disableNameSuffixHash: true
