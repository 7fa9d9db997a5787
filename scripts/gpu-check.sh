#!/usr/bin/env bash
# Runs the parity tests and a timed training run on a GPU. It needs no Go, no Python and no network.
#
# On a machine with a network, make the bundle:
#
#   make gpu-bundle
#   RLPIPE_CACHE=dist/gpu-check/cache bin/rlpipe setup --cuda
#
# Copy dist/gpu-check to the machine with the GPU, and run this in it:
#
#   ./gpu-check.sh [DEVICE [135M|0.5B]]
set -euo pipefail
device=${1:-cuda}
model_size=${2:-135M}

usage_error() {
  echo "gpu-check.sh: $1" >&2
  exit 2
}

# check_metrics FILE prints each step's time and logprob_gap, which is how far the sampler's log-probabilities are
# from the trainer's. It fails if a gap is missing or too large.
check_metrics() {
  # A line is a flat JSON object, so splitting it at colons and commas gives keys and values in turn.
  awk -F '[:,]' -v max_gap=0.03 '
    {
      for (i = 1; i < NF; i += 2) {
        metrics[$i] = $(i + 1)
      }
      seconds = metrics["\"step_time\""]
      gap = metrics["\"logprob_gap\""]
      printf "%.2f seconds, logprob_gap %s\n", seconds, gap
      if (gap == "null" || gap >= max_gap) {
        failed = 1
      }
    }
    END { exit failed }' "$1"
}

# The script may be run from the bundle or from the repository.
cd "$(dirname "$0")"
if [[ ! -d tests ]]; then
  cd ../dist/gpu-check || usage_error "run make gpu-bundle first"
fi
if [[ -d cache ]]; then
  export RLPIPE_CACHE=$PWD/cache
fi
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export PATH=$PWD/bin:$PATH
export RLPIPE_DEVICE=$device
export RLPIPE_MODEL=$scratch/model
status=0

# These are the shapes of SmolLM2-135M and Qwen2.5-0.5B.
case $model_size in
  135M)
    shapes='"model_type": "llama", "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30,
    "num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152'
    ;;
  0.5B)
    shapes='"model_type": "qwen2", "hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24,
    "num_attention_heads": 14, "num_key_value_heads": 2, "vocab_size": 151936'
    ;;
  *)
    usage_error "the size can be 135M or 0.5B"
    ;;
esac

sample --check-device
for test_binary in tests/*.test; do
  echo "== $test_binary"
  "$test_binary" -test.timeout 30m || status=1
done

# The model has random weights, so nothing has to be downloaded.
mkdir "$RLPIPE_MODEL"
cp testdata/models/llama/tokenizer*.json "$RLPIPE_MODEL"
echo "{$shapes, \"tie_word_embeddings\": true}" >"$RLPIPE_MODEL/config.json"
randommodel "$RLPIPE_MODEL"

# Rank 0 trains every weight. The reward is the row's number, so that every row has a gradient.
for rank in 16 0; do
  echo "== 4 prompts by 8 completions of 128 tokens, --lora-rank $rank; the first step includes compiling"
  export RLPIPE_RUN=$scratch/run-$rank
  prompts --task arithmetic --batch 4 --steps 3 --system 'Work it out step by step, please.' |
    sample -n 8 --max-tokens 128 |
    advantage --column reward=index |
    update --lora-rank "$rank" --save-every 3
  check_metrics "$RLPIPE_RUN/metrics.jsonl" || status=1
done

if ((status == 0)); then
  echo 'gpu-check.sh: passed'
else
  echo 'gpu-check.sh: FAILED'
fi
exit "$status"
