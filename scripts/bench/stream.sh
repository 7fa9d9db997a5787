#!/usr/bin/env bash
# Measures the speed and peak memory of the stages that run no model, one at a time, and prints a Markdown table.
#
# Usage: stream.sh [ROWS]
set -euo pipefail
rows=${1:-2000000}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
unset RLPIPE_RUN

# print_data_set prints word problems as JSON Lines in verl's layout.
print_data_set() {
  awk -v rows="$rows" 'BEGIN {
    question = "Solve the following problem step by step. " \
      "The last line of your reply should be of the form Answer: N. " \
      "A shop sold %d pens on Monday and 7 on Tuesday. How many did it sell in all?"
    row = "{\"data_source\":\"math\"," \
      "\"prompt\":[{\"role\":\"user\",\"content\":\"" question "\"}]," \
      "\"reward_model\":{\"style\":\"rule\",\"ground_truth\":\"%d\"}," \
      "\"extra_info\":{\"index\":%d}}\n"
    for (i = 0; i < rows; i++) {
      pens = i
      answer = pens + 7
      printf row, pens, answer, i
    }
  }'
}

# print_rollouts prints completions as JSON Lines. The two answers cycle at different rates, so a third are correct.
print_rollouts() {
  awk -v rows="$rows" 'BEGIN {
    rows_per_step = 512
    group_size = 8
    row = "{\"step\":%d,\"prompt_id\":\"p%d\",\"answer\":\"%d\",\"completion\":\"We add them. Answer: %d\"}\n"
    for (i = 0; i < rows; i++) {
      gold_answer = i % 90
      given_answer = i % 60
      printf row, i / rows_per_step, i / group_size, gold_answer, given_answer
    }
  }'
}

# measure COMMAND... runs the command and prints its row of the table.
measure() {
  python3 - "$rows" "$@" <<'END'
import resource
import subprocess
import sys
import time

rows = int(sys.argv[1])
command = sys.argv[2:]

began = time.perf_counter()
subprocess.run([*command, "--quiet"], stdout=subprocess.DEVNULL, check=True)
seconds = time.perf_counter() - began
peak_kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(f"| `{' '.join(command)}` | {rows / seconds:,.0f} | {peak_kilobytes / 1000:.0f} |")
END
}

print_data_set >data.jsonl
print_rollouts >rollouts.jsonl
rlpipe cat data.jsonl -o data.parquet
verify rollouts.jsonl --quiet >verified.arrow

echo '| Command | Rows a second | Peak MB |'
echo '|---|---|---|'
measure prompts data.jsonl
measure prompts data.parquet
measure prompts data.parquet --batch 512 --steps 10
measure verify rollouts.jsonl
measure advantage verified.arrow
measure rlpipe eval verified.arrow
measure rlpipe cat data.parquet
