#!/usr/bin/env bash
# Runs a command with RLPIPE_TEST_MODEL naming the folder of SmolLM2-135M-Instruct.
# Where the hub does not serve that model, the command runs without it, and the tests that need it are skipped.
set -euo pipefail
name=HuggingFaceTB/SmolLM2-135M-Instruct
hub=${HF_ENDPOINT:-https://huggingface.co}

if [[ ${RLPIPE_TEST_MODEL:-} ]] || RLPIPE_TEST_MODEL=$(rlpipe setup --quiet --model $name); then
  export RLPIPE_TEST_MODEL
  exec "$@"
fi

# A second client is asked, so that a fault in rlpipe's own download cannot pass for a refusal.
command -v curl >/dev/null || { echo "curl is missing, so it is not known whether the hub serves $name" >&2 && exit 1; }
if curl --fail --silent --head --location --max-time 60 "${hub%/}/$name/resolve/main/model.safetensors" >/dev/null; then
  echo "the hub serves $name to curl, but rlpipe setup failed" >&2 && exit 1
fi
trap 'echo "SKIPPED: the tests on $name, which the hub does not serve here. RLPIPE_TEST_MODEL may name a copy." >&2' EXIT
"$@"
