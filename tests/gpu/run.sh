#!/bin/sh
# Runs rankrun's GPU check from the unpacked archives. --help lists its parts.
set -eu

top=$(cd "$(dirname "$0")" && pwd)
export RANKRUN_BUILD="$top/build" PATH="$top/servers:$PATH"
export PYTHONPATH="$top/tests:$top/wheels${PYTHONPATH:+:$PYTHONPATH}"
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONUNBUFFERED=1 AWS_EC2_METADATA_DISABLED=true
exec "${RANKRUN_PYTHON:-python3}" -P -m gpu.check "$@"
