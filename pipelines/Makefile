# An experiment: each of RECIPES on each of SEEDS, and one table. Run it again to go on where it stopped.
#
#   make -C pipelines RECIPES='grpo sign' SEEDS='0 1 2' SETTINGS='GROUP=4 STEPS=50' OUT=$PWD/runs/mine
RECIPES ?= grpo dr-grpo
SEEDS ?= 0
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
# For training and for evaluation alike.
DATA_SETTINGS ?= TASK=arithmetic MAX_TOKENS=32
# For training only.
SETTINGS ?=
# For evaluation only.
EVAL_SETTINGS ?=
OUT ?= ../runs/experiment

here := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
export PATH := $(here)../bin:$(PATH)
export PLAN := $(MODEL) $(DATA_SETTINGS) $(SETTINGS) $(EVAL_SETTINGS)
runs := $(foreach recipe,$(RECIPES),$(foreach seed,$(SEEDS),$(OUT)/$(recipe).$(seed)))
evaluate = rlpipe run eval $(DATA_SETTINGS) $(EVAL_SETTINGS) GROUP=8 EVAL_ARGS="--k 1,8 -o $@"

.PHONY: table same-plan

table: $(OUT)/base.csv $(runs:=.csv)
	@awk -f "$(here)table.awk" $< $(foreach run,$(runs),$(run)/metrics.jsonl $(run).csv) | tee $(OUT)/table.md

$(OUT)/base.csv: | same-plan
	$(evaluate) MODEL="$(MODEL)"

$(OUT)/%.csv: | same-plan
	rlpipe run $(basename $*) MODEL="$(MODEL)" $(DATA_SETTINGS) $(SETTINGS) RUN=$(OUT)/$* SEED=$(patsubst .%,%,$(suffix $*)) EVAL_DATA=none
	$(evaluate) MODEL=$(OUT)/$*/latest

# Else one table would mix results of different settings.
same-plan:
	@mkdir -p $(OUT)
	@test -e $(OUT)/plan || printenv PLAN >$(OUT)/plan
	@printenv PLAN | cmp -s - $(OUT)/plan || { echo "$(OUT) was run with $$(cat $(OUT)/plan); give another OUT" >&2; exit 1; }
