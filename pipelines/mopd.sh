#!/usr/bin/env bash
# MOPD: distils a moving average of the policy that has seen the row's peers: two successes and a failure.
# PEERS=correct leaves out the failure, and so the rows that have no correct peer.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
settings+=(PEERS) PEERS=both
read_settings RUN=runs/mopd "$@"
[[ $PEERS == both || $PEERS == correct ]] || refuse "PEERS is both or correct, not '$PEERS'"

context=$'{question}\n\nA correct solution:\n{right1.completion}\n\nAnother correct solution:\n{right2.completion}'
if [[ $PEERS == both ]]; then context+=$'\n\nA mistaken attempt:\n{wrong.completion}'; fi
context+=$'\n\nNow solve the problem correctly.'
prompts "${data[@]}" --steps "$STEPS" --batch "$BATCH" "${prompts_args[@]}" |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" "${sample_args[@]}" |
  verify "${verify_args[@]}" |
  score --feature top:k=100 |
  score --as teacher --ema --context "$context" --feature top:of=policy "${score_args[@]}" |
  update --loss distill --ema 0.95 --lr "$LR" "${update_args[@]}"

evaluate
