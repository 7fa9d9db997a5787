#!/usr/bin/env bash
# Checks rlpipe on a GPU. It needs no checkout, Go or network. `make gpu-bundle` puts it in an archive with its programs.
#
#   ./gpu-check.sh [DEVICE [PART...]]
#
# --help lists the parts. The results go to the folder $OUT.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

for root in "$here" "$here/../dist/gpu-check"; do
  if [[ -x $root/bin/gpucheck ]]; then
    exec "$root/bin/gpucheck" "$@"
  fi
done
echo "gpu-check.sh: bin/gpucheck is missing; run make gpu-bundle, or unpack the whole archive" >&2
exit 2
