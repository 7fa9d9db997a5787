#!/usr/bin/env bash
# Pass rate: GRPO on programs, with the share of tests passed as the reward.
# A program counts as correct only if it passes them all. The rest is the grpo recipe.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
own_task=functions:level=1-3 own_task_tokens=96
verify_args=(--verifier code:reward=pass-rate) # for the evaluation too
read_settings RUN=runs/pass-rate "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
