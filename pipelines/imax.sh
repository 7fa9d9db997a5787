summary 'IMAX: trains soft prefixes on a frozen model, with a bonus for completions that tell the prefixes apart.'
learns prefixes
setting PREFIXES=4 --count
setting PREFIX_LENGTH=8 --count
setting GROUP=4 # The completions of a prompt under each prefix.
setting LR=1e-2

# The run starts from new prefixes, which are kept with it.
prefixes=$RUN/state/prefixes
made_once "$prefixes" MODEL PREFIXES PREFIX_LENGTH
if [[ ! -e $prefixes ]]; then
  mkdir -p "$RUN/state"
  rlpipe prefixes --count "$PREFIXES" --length "$PREFIX_LENGTH" -o "$prefixes"
fi
export RLPIPE_MODEL=$prefixes

prompts $TRAIN_SET --steps "$STEPS" --batch "$BATCH" $PROMPTS_ARGS |
  rounds "imax:prefixes=$PREFIXES,group=$GROUP" \
    'sample --max-tokens "$MAX_TOKENS" $SAMPLE_ARGS | verify $VERIFY_ARGS' |
  score --as plain --model "$MODEL" --feature mean-hidden $SCORE_ARGS |
  rlpipe fit --head "softmax:classes=$PREFIXES" --predict soft_prefix --from completion_hidden |
  advantage --estimator "imax:prefixes=$PREFIXES" $ADVANTAGE_ARGS |
  update --aggregate seq-mean --lr "$LR" $UPDATE_ARGS
