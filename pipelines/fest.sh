summary 'FEST: each step also trains on a few prompts with a demonstration, which it raises above their rollouts.'
setting RULE=
setting DEMOS= # A file of prompts with demonstrations. By default, 128 prompts of the data are used.
setting FORM=grpo # Or dpo.

# The demonstrations are chosen once, and kept with the run.
demonstrations=$RUN/state/fest/prompts.arrow
made_once "$demonstrations" DEMOS
if [[ $DEMOS ]]; then
  words DEMO_SET "$DEMOS"
else
  words DEMO_SET $TRAIN_SET --steps 1 --batch 128 --seed $((SEED + 1))
fi
if [[ ! -e $demonstrations ]]; then
  mkdir -p "$RUN/state/fest"
  RLPIPE_RUN='' prompts $DEMO_SET $PROMPTS_ARGS -o "$demonstrations"
fi

# The published betas suit completions of about 2,048 tokens, so the loss is scaled up for shorter completions.
loss=fest:form=$FORM,scale=$(((2047 + MAX_TOKENS) / MAX_TOKENS))
rule=fest:group=$GROUP,from=$(quoted "$demonstrations"),loss=$(quoted "$loss")

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "${RULE:-$rule}" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  advantage --estimator dr-grpo $ADVANTAGE_ARGS |
  update --aggregate constant --lr "$LR" $UPDATE_ARGS
