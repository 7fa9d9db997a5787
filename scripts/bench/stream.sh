#!/usr/bin/env bash
# Times the light stages, one at a time, on ROWS rows in verl's layout, and prints their peak memory.
set -euo pipefail
rows=${1:-2000000}
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
unset RLPIPE_RUN

awk -v rows="$rows" 'BEGIN {
  for (i = 0; i < rows; i++) printf "{\"data_source\":\"math\",\"prompt\":[{\"role\":\"user\",\"content\":\"Solve the following problem step by step. " \
    "The last line of your reply should be of the form Answer: N. A shop sold %d pens on Monday and 7 on Tuesday. How many did it sell in all?\"}]," \
    "\"reward_model\":{\"style\":\"rule\",\"ground_truth\":\"%d\"},\"extra_info\":{\"index\":%d}}\n", i, i + 7, i >"data.jsonl"
  for (i = 0; i < rows; i++) printf "{\"step\":%d,\"prompt_id\":\"p%d\",\"answer\":\"%d\",\"completion\":\"We add them. Answer: %d\"}\n", i / 512, i / 8, i % 90, i % 60 >"rollouts.jsonl"
}'
rlpipe cat data.jsonl -o data.parquet
verify rollouts.jsonl --quiet >verified.arrow

printf '| Command | Rows a second | Peak MB |\n|---|---|---|\n'
for command in 'prompts data.jsonl' 'prompts data.parquet' 'prompts data.parquet --batch 512 --steps 10' 'verify rollouts.jsonl' 'advantage verified.arrow' \
  'rlpipe eval verified.arrow' 'rlpipe cat data.parquet'; do
  # shellcheck disable=SC2086 # the command is split on purpose
  python3 - "$rows" $command <<'END'
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([*sys.argv[2:], "--quiet"], stdout=subprocess.DEVNULL, check=True)
rate, peak = int(sys.argv[1]) / (time.perf_counter() - began), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(f"| `{' '.join(sys.argv[2:])}` | {rate:,.0f} | {peak / 1000:.0f} |")
END
done
