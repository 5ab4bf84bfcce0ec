# The real servers that the tests and the test cluster run against.
channels: [conda-forge]
dependencies:
  - etcd=3.4.16
  - kubernetes-client=1.34.3
  - kubernetes-helm=4.2.0
  - kubernetes-node=1.34.3
  - kubernetes-server=1.34.3
  - minio-server=2025.01.20.14.49.07
