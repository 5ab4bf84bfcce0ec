# `kubectl apply -k manifests` installs what the chart does by default. docs/start/install.md says how to
# name your own registry. `./dev manifests` writes the folder `install` from the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - install/crd.yaml
  - install/operator.yaml
