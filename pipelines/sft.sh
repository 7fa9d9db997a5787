summary 'Supervised fine-tuning on the replies, solutions or answers in the data.'
learns demonstrations

# Nothing is sampled, so a step takes BATCH times GROUP rows of the data.
prompts $TRAIN_SET --demonstrations --steps "$STEPS" --batch $((BATCH * GROUP)) $PROMPTS_ARGS |
  update --loss sft --lr "$LR" $UPDATE_ARGS
