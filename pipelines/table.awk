# Makes a Markdown table of eval's CSV files. A run's metrics.jsonl comes before its CSV.
BEGIN {
  FS = ","
  print "| Recipe | Seed | pass@1, % | pass@8, % | Tokens sampled | Seconds |"
  print "|---|---|---|---|---|---|"
}

function metric(name) {
  return match($0, "\"" name "\":[-+.0-9e]+") ? substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 3) : 0
}

function interval() { return sprintf("%.1f (%.1f to %.1f)", 100 * $2, 100 * $3, 100 * $4) }

FILENAME ~ /\.jsonl$/ {
  tokens += metric("sampled_tokens")
  seconds += metric("step_time")
  next
}

$1 == "pass@1" { first = interval() }

$1 == "pass@8" {
  parts = split(FILENAME, path, "/")
  parts = split(path[parts], name, ".")
  printf "| %s | %s | %s | %s | %d | %.0f |\n", name[1], (parts > 2 ? name[2] : ""), first, interval(), tokens, seconds
  tokens = seconds = 0
}
