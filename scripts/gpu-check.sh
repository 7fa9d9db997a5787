#!/usr/bin/env bash
# Runs the parity tests and a timed training run on a GPU. It needs no Go, no Python and no network.
#
# Where there is a network:  make gpu-bundle; RLPIPE_CACHE=dist/gpu-check/cache bin/rlpipe setup --cuda
# Copy dist/gpu-check to the machine with the GPU, and there:  ./gpu-check.sh [DEVICE [135M|0.5B]]
set -euo pipefail
cd "$(dirname "$0")"
[[ -d tests ]] || cd ../dist/gpu-check || { echo "gpu-check.sh: run make gpu-bundle first" >&2 && exit 2; }
[[ ! -d cache ]] || export RLPIPE_CACHE=$PWD/cache
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export PATH=$PWD/bin:$PATH RLPIPE_DEVICE=${1:-cuda} RLPIPE_MODEL=$scratch/model
status=0

case ${2:-135M} in
  135M) sizes='"model_type": "llama", "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30,
    "num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152' ;;
  0.5B) sizes='"model_type": "qwen2", "hidden_size": 896, "intermediate_size": 4864, "num_hidden_layers": 24,
    "num_attention_heads": 14, "num_key_value_heads": 2, "vocab_size": 151936' ;;
  *) echo "gpu-check.sh: the size can be 135M or 0.5B" >&2 && exit 2 ;;
esac

sample --check-device
for tests in tests/*.test; do
  echo "== $tests"
  "$tests" -test.timeout 30m || status=1
done

mkdir "$RLPIPE_MODEL"
cp testdata/models/llama/tokenizer*.json "$RLPIPE_MODEL"
echo "{$sizes, \"tie_word_embeddings\": true}" >"$RLPIPE_MODEL/config.json"
randommodel "$RLPIPE_MODEL"

# The reward is the row's number, so that every row carries a gradient.
for rank in 16 0; do
  echo "== 4 prompts by 8 completions of 128 tokens, --lora-rank $rank; the first step includes compiling"
  export RLPIPE_RUN=$scratch/run-$rank
  prompts --task arithmetic --batch 4 --steps 3 --system 'Work it out step by step, please.' |
    sample -n 8 --max-tokens 128 | advantage --column reward=index | update --lora-rank "$rank" --save-every 3
  awk -F '[:,]' '{ for (i = 1; i < NF; i += 2) value[$i] = $(i + 1) }
    { gap = value["\"logprob_gap\""]; printf "%.2f seconds, logprob_gap %s\n", value["\"step_time\""], gap }
    gap == "null" || gap >= 0.03 { failed = 1 }
    END { exit failed }' "$RLPIPE_RUN/metrics.jsonl" || status=1
done
if ((status)); then echo 'gpu-check.sh: FAILED'; else echo 'gpu-check.sh: passed'; fi
exit "$status"
