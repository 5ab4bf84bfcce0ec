#!/usr/bin/env bash
# Packs the GPU tests, with all they need but glibc, the driver and NCCL. Called by ./dev gpu-bundle.
set -euo pipefail
cd "$(dirname "$0")/.."

name=rankrun-gpu-tests
archive=$RANKRUN_BUILD/$name.tar.gz
limit=$((55 << 20))

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

python .dev/relocate.py "$staging/$name" --exclude 'libnccl.so*' \
  bin/rankrun lib/librankrun_{cuda,mpich,nccl,tvm}.so tests/gpu_test
# Modules go as they were built: they use the libraries that the worker has loaded.
env --chdir "$RANKRUN_BUILD" cp --parents --target-directory "$staging/$name" \
  examples/sum_of_squares.so tests/modules/{collectives,probe,raw_nccl}.so
cp tests/gpu/run.sh "$staging/$name"
tar --create --gzip --owner=0 --group=0 --directory "$staging" --file "$archive" "$name"

size=$(stat --format %s "$archive")
if ((size >= limit)); then
  echo "gpu-bundle: $archive has $size bytes, and must have fewer than $limit" >&2
  exit 1
fi
echo "$archive ($((size >> 20)) MiB): unpack it on a host with a GPU, and run $name/run.sh"
