# Makes the Markdown table of an experiment. The arguments are base.csv, and then for each run its metrics.jsonl
# followed by RECIPE.SEED.csv. The CSV files are from rlpipe eval, with the columns metric, value, low and high.
BEGIN {
  FS = ","
  print "| Recipe | Seed | pass@1, % | pass@8, % | Tokens sampled | Seconds |"
  print "|---|---|---|---|---|---|"
}

# metric returns the number under a key of the current line of JSON, or 0 if the line lacks the key.
function metric(key,    prefix) {
  prefix = "\"" key "\":"
  if (!match($0, prefix "[-+.0-9e]+")) {
    return 0
  }
  return substr($0, RSTART + length(prefix), RLENGTH - length(prefix))
}

# percentages formats the value and the confidence interval of the current line of CSV.
function percentages() {
  return sprintf("%.1f (%.1f to %.1f)", 100 * $2, 100 * $3, 100 * $4)
}

FILENAME ~ /\.jsonl$/ {
  tokens += metric("sampled_tokens")
  seconds += metric("step_time")
  next
}

$1 == "pass@1" {
  pass_at_1 = percentages()
}

# pass@8 follows pass@1, so this line completes the row of a run.
$1 == "pass@8" {
  depth = split(FILENAME, path, "/")
  parts = split(path[depth], name, ".")
  recipe = name[1]
  seed = parts > 2 ? name[2] : "" # base.csv has no seed.
  printf "| %s | %s | %s | %s | %d | %.0f |\n", recipe, seed, pass_at_1, percentages(), tokens, seconds
  tokens = 0
  seconds = 0
}
