# What the test cluster adds to the servers. Its Debian packages: tests/cluster/host/debian.sh.
channels: [conda-forge]
dependencies:
  - s5cmd=2.3.0
