#!/usr/bin/env bash
# Runs a command with RLPIPE_TEST_MODEL naming the folder of SmolLM2-135M-Instruct, which it downloads if need be.
# Where the hub does not serve that model, the command runs without it, and the tests that need it are skipped.
#
# Usage: with-model.sh COMMAND...
set -euo pipefail
model=HuggingFaceTB/SmolLM2-135M-Instruct
hub=${HF_ENDPOINT:-https://huggingface.co}

fail() {
  echo "$1" >&2
  exit 1
}

if [[ -n ${RLPIPE_TEST_MODEL:-} ]]; then
  exec "$@"
fi
if RLPIPE_TEST_MODEL=$(rlpipe setup --quiet --model "$model"); then
  export RLPIPE_TEST_MODEL
  exec "$@"
fi

# The download failed. Ask the hub with curl too, so that a fault in rlpipe's own client cannot silently skip tests.
if ! command -v curl >/dev/null; then
  fail "curl is missing, so it is not known whether the hub serves $model"
fi
weights_url=${hub%/}/$model/resolve/main/model.safetensors
if curl --fail --silent --head --location --max-time 60 "$weights_url" >/dev/null; then
  fail "the hub serves $model to curl, but rlpipe setup failed"
fi

# The notice comes after the command's output, where it will be seen.
notice="SKIPPED: the tests on $model, which the hub does not serve here. RLPIPE_TEST_MODEL may name a copy."
trap 'echo "$notice" >&2' EXIT
"$@"
