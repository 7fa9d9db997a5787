#!/usr/bin/env bash
# DAPO: refills a step until its groups are mixed, clips higher, averages over tokens, and penalises length.
# ADVANTAGE_ARGS=--skip-truncated adds overlong filtering. RULE replaces the refill's settings.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(RULE) RULE=''
read_settings RUN=runs/dapo "$@"

add_to_reward overlong
prompts "${data[@]}" --steps "$STEPS" --batch $((10 * BATCH)) "${prompts_args[@]}" |
  rounds "${RULE:-dapo:groups=$BATCH}" "sample -n $GROUP --max-tokens $MAX_TOKENS ${sample_args[*]@Q} | verify ${shaped[*]@Q}" |
  advantage --estimator grpo "${advantage_args[@]}" |
  update --loss clip:high=0.28 --aggregate token-mean --minibatches 2 --lr "$LR" "${update_args[@]}"

evaluate
