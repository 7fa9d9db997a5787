package redact

import (
	"strconv"
	"strings"
	"testing"
)

func TestSettingsKeepTheirOutlineAndNoSecret(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"exec", "KEY=s3cret /home/ann/check.sh https://ann:s3cret@host", "KEY=… check.sh …"},
		{"exec", "python3 checks/a.py -n 4", "python3 checks/a.py -n 4"},
		{
			"exec", `curl -H "X: a s3cret" -ps3cret --token=s3cret --password 1234 s3cret`,
			"curl -H … … --token=… --password … …",
		},
		{"exec", "A=$(echo s3cret | rev) B='a s3cret' check", "A=… B=… check"},
		{"eval", "prompts /home/ann/test.jsonl | K=s3cret verify", "prompts test.jsonl | K=… verify"},
		{"env", "exec:python3 /home/ann/game.py s3cret", "exec:python3 game.py …"},
		{"rounds rule", `exec:command="rule s3cret"`, "exec:command=…"},
		{"verifier", `math + exec:"check ""a s3cret""" + 0.1*format`, `math + exec:"check …" + 0.1*format`},
		{"verifier", "math + python:r.py:f:who=s3cret", "math + python:r.py:f:who=…"},
		{"verifier", "math + 0.5*rubric:form=yes,tokens=9", "math + 0.5*rubric:form=yes,tokens=9"},
		{"python", `/home/ann/r.py:f:scale=2,login=["ann","s3cret"]`, "…/r.py:f:scale=2,login=…"},
		{"python", "r.py:f:scale=2,strict=True", "r.py:f:scale=2,strict=True"},
		{"tool", "search:corpus=/home/ann lee/docs.jsonl,top=3", "search:corpus=…/docs.jsonl,top=3"},
		{"role", "user:server=https://host/s3cret/v1,max-tokens=9", "user:server=https://host/…,max-tokens=9"},
		{"server", "http://localhost:8000/v1", "http://localhost:8000/v1"},
		{"model", "/home/ann/models/small/", "…/small"},
		{"model", "Qwen/Qwen3-8B", "Qwen/Qwen3-8B"},
		{"template-args", `{"api_key": "s3cret"}`, `{"api_key": …}`},
		{
			"template-args", `{"who": "s3\":cret", "all": ["s3cret"], "think": false}`,
			`{"who": …, "all": […], "think": false}`,
		},
		{"system", "Use <a></a> and/or 1/2/3. /no_think", "Use <a></a> and/or 1/2/3. /no_think"},
	} {
		got := Setting(c.name, c.value)
		if got != c.want {
			t.Errorf("--%s %s: got %s, want %s", c.name, c.value, got, c.want)
		}
		if again := Setting(c.name, got); again != got {
			t.Errorf("--%s %s changes again in the next stage, to %s", c.name, got, again)
		}
	}
}

func TestAChangeInWhatIsHiddenIsNoticed(t *testing.T) {
	first := Fixed("--exec", strconv.Quote("check s3cret"))
	second := Fixed("--exec", strconv.Quote("check other"))
	if first == second || WithoutFingerprints(first) != `"check …"` {
		t.Errorf("got %s and %s", first, second)
	}
	for _, stored := range []string{first, strconv.Quote("check s3cret")} {
		if got := Fixed("verify --exec", stored); got != first {
			t.Errorf("a run that stored %s has %s, and would not resume with %s", stored, got, first)
		}
	}
}

func TestANoteOnAChangeIsCleaned(t *testing.T) {
	got := Change(`its base model is /home/ann/a, not b; it was trained with verify --exec "c s3cret" (now "d s3cret")`)
	want := `its base model is …/a, not b; it was trained with verify --exec "c …" (now "d …")`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheWordsThatACommandsOutlineHidesAreHiddenInMessages(t *testing.T) {
	const command = "sh d2.sh -u ann:hunter2pw -k abcd1234 --pass=xyzzy77 " +
		"-H 'X-Api-Key: k3y-value' https://t0ken-user@h.test"
	args := []string{"--exec", command}
	replacer := replacerOf(args, []string{"DB_PASS=passw0rd", "apikey=l0wer-case"})
	got := replacer.Replace("hunter2pw abcd1234 xyzzy77 k3y-value t0ken-user passw0rd l0wer-case d2.sh ann")
	if want := strings.Repeat("… ", 7) + "d2.sh ann"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestKnownSecretsAreHiddenInMessages(t *testing.T) {
	args := []string{"--exec", "KEY=s3cret check https://ann:hunter@host", "--python", "r.py:f:key=answer"}
	replacer := replacerOf(args, []string{"HF_TOKEN=t0ken-value", "MAX_TOKENS=123456", "HOME=/home/ann1"})
	got := replacer.Replace("s3cret hunter t0ken-value answer 123456 /home/ann1")
	if want := strings.Repeat("… ", 3) + "answer 123456 /home/ann1"; got != want {
		t.Errorf("got %s", got)
	}
}
