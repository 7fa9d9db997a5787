# Runs an experiment: trains each of RECIPES with each of SEEDS, evaluates the results and prints one table.
# Running it again continues where it stopped.
#
#   make -C pipelines RECIPES='grpo sign' SEEDS='0 1 2' SETTINGS='GROUP=4 STEPS=50' OUT=$PWD/runs/mine

RECIPES ?= grpo dr-grpo
SEEDS ?= 0
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
# The settings of rlpipe run for both training and evaluation.
DATA_SETTINGS ?= TASK=arithmetic MAX_TOKENS=32
# The settings for training only.
SETTINGS ?=
# The settings for evaluation only.
EVAL_SETTINGS ?=
# This folder gets the run RECIPE.SEED and the evaluation RECIPE.SEED.csv of each pair, and table.md.
OUT ?= ../runs/experiment

here := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
export PATH := $(here)../bin:$(PATH)
export PLAN := $(MODEL) $(DATA_SETTINGS) $(SETTINGS) $(EVAL_SETTINGS)

runs := $(foreach recipe,$(RECIPES),$(foreach seed,$(SEEDS),$(OUT)/$(recipe).$(seed)))
results := $(foreach run,$(runs),$(run)/metrics.jsonl $(run).csv)

# These are expanded inside a rule, where $* is RECIPE.SEED and $@ is the CSV file.
recipe = $(basename $*)
seed = $(patsubst .%,%,$(suffix $*))
evaluate = rlpipe run eval $(DATA_SETTINGS) $(EVAL_SETTINGS) GROUP=8 EVAL_ARGS="--k 1,8 -o $@"

.PHONY: table same-plan

table: $(OUT)/base.csv $(runs:=.csv)
	@awk -f "$(here)table.awk" $(OUT)/base.csv $(results) | tee $(OUT)/table.md

$(OUT)/base.csv: | same-plan
	$(evaluate) MODEL="$(MODEL)"

$(OUT)/%.csv: | same-plan
	rlpipe run $(recipe) MODEL="$(MODEL)" $(DATA_SETTINGS) $(SETTINGS) RUN=$(OUT)/$* SEED=$(seed) EVAL_DATA=none
	$(evaluate) MODEL=$(OUT)/$*/latest

# Refuses an OUT that was made with other settings, because one table would then mix their results.
same-plan:
	@mkdir -p $(OUT)
	@test -e $(OUT)/plan || printenv PLAN >$(OUT)/plan
	@if ! printenv PLAN | cmp -s - $(OUT)/plan; then \
		echo "$(OUT) was run with $$(cat $(OUT)/plan); give another OUT" >&2; \
		exit 1; \
	fi
