package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// The commands run as they stand. A folder of the real model's name holds the small one, with room for long prompts.
func TestTheManualsCommands(t *testing.T) {
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	for page, want := range map[string]string{
		"README.md": `(?s)Accuracy on 200 held-out.*\n +30 .*report in runs/demo/report.html.*pass@1`, "docs/tutorial.md": `(?s)pass@1 .*pass@1_diff`,
	} {
		t.Run(page, func(t *testing.T) {
			s := newShell(t)
			text, err := os.ReadFile(filepath.Join(root, page))
			s.check(err)
			script := `mkdir HuggingFaceTB; cp -r qwen2 HuggingFaceTB/SmolLM2-135M-Instruct; cp data.jsonl train.jsonl; cp data.jsonl test.jsonl; unset RLPIPE_MODEL` + "\n" +
				`make() { if [[ $1 == demo ]]; then "` + root + `/scripts/demo.sh"; fi; }` + "\n"
			for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
				script += block[1]
			}
			s.match(s.run(script).stdout, want)
		})
	}
}

func TestEveryCommandHasAnExampleAndCompletes(t *testing.T) {
	s := newShell(t)
	complete := func(words string) string {
		return s.run("source <(rlpipe completion bash); COMP_WORDS=(" + words + `); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _rlpipe || true; echo "${COMPREPLY[@]}"`).stdout
	}
	commands := strings.Fields(complete("rlpipe ''"))
	if len(commands) < 17 {
		t.Errorf("the commands are %v", commands)
	}
	for _, command := range append(commands, "") {
		if command != "help" && command != "h" {
			s.match(s.run("rlpipe "+command+" --help").stdout, `Example:\n +\S`)
		}
	}
	for words, want := range map[string]string{
		"rlpipe rep": "report", "sample --max-to": "--max-tokens", "rlpipe eval --ou": "--output", "rlpipe run dr": "dr-grpo", "rlpipe run grpo HO": "HOLDOUT=", "rlpipe run --slu": "--slurm",
	} {
		if got := complete(words); got != want+"\n" {
			t.Errorf("%s completes to %q", words, got)
		}
	}
}

func TestCatSelectsRowsAndColumns(t *testing.T) {
	s := newShell(t)
	s.write("rows.jsonl", `{"n": 9, "text": "=1+1", "a": {"b": "x"}}`, `{"n": 10, "text": "hello"}`, `{"n": null, "text": "10"}`, `{"n": 12345678901234567890123}`)
	for flags, want := range map[string]string{
		"--where 'n>9' --select n": "10\n12345678901234567890123", "--where 'n<=9.5' --select a.b,text": "x,'=1+1", "--where n=null --select text": "10",
		"--where 'text~^h' --where n!=3 --select n": "10", "--select text --limit 2": "'=1+1\nhello", "--where n=12345678901234567890124": "",
	} {
		if _, got, _ := strings.Cut(strings.TrimSpace(s.run("rlpipe cat rows.jsonl -o out.csv "+flags+"; cat out.csv").stdout), "\n"); got != want {
			t.Errorf("%s gives %q", flags, got)
		}
	}
	s.fails("rlpipe cat rows.jsonl --select m", `no column "m"; the columns are n, text, a`)
	s.run(in("run", pipe(ask(2), middle, learn)))
	s.match(s.run("rlpipe cat run --format table").stdout, `\Astep +reward .* step_time\n +0 .*\n +1 .*\n\z`)
}
