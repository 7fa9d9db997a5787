package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// scripts/with-model.sh lets `make test` go on without the pretrained model, with a notice,
// but only if the hub is what refuses it.
func TestTheRealModelIsSkippedOnlyIfTheHubRefusesIt(t *testing.T) {
	for name, c := range map[string]struct {
		before, command string // shell code that precedes the script, and the command that the script runs
		servedToCurl    bool
		status          int
		stdout, stderr  string
	}{
		"the hub refuses": {
			command: "echo ran",
			stdout:  "ran\n",
			stderr:  `HTTP 403(?s:.*)SKIPPED`,
		},
		"the hub refuses and the command fails": {
			command: "exit 3",
			status:  3,
			stderr:  "SKIPPED",
		},
		"only rlpipe cannot fetch it": {
			command:      "echo ran",
			servedToCurl: true,
			status:       1,
			stderr:       "but rlpipe setup failed\n$",
		},
		"the model is found": {
			before:  "mkdir HuggingFaceTB; cp -r qwen2 HuggingFaceTB/SmolLM2-135M-Instruct;",
			command: "cmp qwen2/config.json $RLPIPE_TEST_MODEL/config.json",
			stderr:  "^$",
		},
		"the user names a copy": {
			before:  "RLPIPE_TEST_MODEL=copy",
			command: "printenv RLPIPE_TEST_MODEL",
			stdout:  "copy\n",
			stderr:  "^$",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !c.servedToCurl || !strings.HasPrefix(r.UserAgent(), "curl/") {
					w.WriteHeader(http.StatusForbidden)
				}
			}))
			defer hub.Close()
			script, err := filepath.Abs("../scripts/with-model.sh")
			s.check(err)
			environment := "unset RLPIPE_TEST_MODEL; export HF_HUB_OFFLINE= HF_HUB_CACHE=hub HF_ENDPOINT=" + hub.URL
			wait := s.start(fmt.Sprintf("%s; %s %q bash -c '%s'", environment, c.before, script, c.command))
			result := wait()
			if result.status != c.status || result.stdout != c.stdout {
				t.Errorf("got %+v", result)
			}
			s.match(result.stderr, c.stderr)
		})
	}
}
