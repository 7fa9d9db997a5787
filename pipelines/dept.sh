summary 'DEPT: the policy plays both sides of tic-tac-toe, with baselines that push it out of an impasse.'
task tic-tac-toe --max-tokens 192
roles
setting ENV=tic-tac-toe
setting EVAL_ENV=tic-tac-toe:opponent=random
setting WARM=8 --whole
setting WARM_LR=1e-3

if [[ $CAPABLE_MODEL ]]; then
  # A larger or reasoning model thinks before each of its five moves, so a turn gets a sixth of the tokens.
  flags sample --env "$ENV" --max-turn-tokens $(((MAX_TOKENS + 5) / 6))
else
  # A small model's move is only a few tokens.
  flags sample --env "$ENV" --max-turn-tokens $(((MAX_TOKENS + 15) / 16))
fi
evaluation sample --env "$EVAL_ENV"

warm_start --follow random

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  sample -n "$GROUP" --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS |
  verify $VERIFY_ARGS |
  advantage --estimator dept $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
