package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// make test goes on without the pretrained model, but only if the hub is the cause, and it says so.
func TestOnlyTheHubExcusesTheRealModel(t *testing.T) {
	for name, c := range map[string]struct {
		before, command string
		served          bool
		status          int
		stdout, stderr  string
	}{
		"refused":           {command: "echo ran", stdout: "ran\n", stderr: `HTTP 403(?s:.*)SKIPPED`},
		"refused, and fail": {command: "exit 3", status: 3, stderr: "SKIPPED"},
		"served to curl":    {command: "echo ran", served: true, status: 1, stderr: "but rlpipe setup failed\n$"},
		"found":             {command: "cmp qwen2/config.json $RLPIPE_TEST_MODEL/config.json", before: "mkdir HuggingFaceTB; cp -r qwen2 HuggingFaceTB/SmolLM2-135M-Instruct;", stderr: "^$"},
		"a copy":            {command: "printenv RLPIPE_TEST_MODEL", before: "RLPIPE_TEST_MODEL=copy", stdout: "copy\n", stderr: "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !c.served || !strings.HasPrefix(r.UserAgent(), "curl/") {
					w.WriteHeader(http.StatusForbidden)
				}
			}))
			defer hub.Close()
			script, err := filepath.Abs("../scripts/with-model.sh")
			s.check(err)
			r := s.start(fmt.Sprintf("unset RLPIPE_TEST_MODEL; export HF_HUB_OFFLINE= HF_HUB_CACHE=hub HF_ENDPOINT=%s; %s %q bash -c '%s'", hub.URL, c.before, script, c.command))()
			if r.status != c.status || r.stdout != c.stdout {
				t.Errorf("got %+v", r)
			}
			s.match(r.stderr, c.stderr)
		})
	}
}
