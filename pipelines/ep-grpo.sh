#!/usr/bin/env bash
# EP-GRPO: GRPO gated by entropy, plus each token's drift from the base model.
# Both sides of that drift come from score, as the sampler's rounding would pass for some.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
read_settings RUN=runs/ep-grpo "$@"

prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --as ref "${score_args[@]}" |
  score --as policy "${score_args[@]}" |
  advantage --estimator ep-grpo "${advantage_args[@]}" |
  update --aggregate seq-mean --lr "$LR" "${update_args[@]}"

evaluate
