package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The helpers are a server's, and scripted: every reply misses the need, and the mood is always guessed to be 35.
func TestTheProbeOfASimulatedUser(t *testing.T) {
	s := newShell(t)
	s.addSolutions()
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := "Hm."
		if strings.Contains(string(body), "stock comfort") {
			reply = "2"
		} else if strings.Contains(string(body), "from 0 (worst)") {
			reply = "35"
		}
		fmt.Fprintf(w, `{"data": [{"id": "helper"}], "choices": [{"finish_reason": "stop", "message": {"content": %q}}]}`, reply)
	}))
	defer host.Close()
	probe := "rlpipe run rlver-probe MODEL=llama TASK=support:test=3 MAX_TOKENS=4 TURNS=2 SIMULATOR=helper SERVER=" + host.URL
	s.match(s.run(probe).stdout, `(?s)reward +0\.3000.*coherence +0\.9750.*collapsed +0\.0000`)
	s.run("for turns in 1 2; do prompts --task support --limit 6 | sample --env support:turns=$turns,tokens=2" +
		strings.ReplaceAll(" --role user:S --role rater:S --role observer:S", "S", "server="+host.URL) + " | verify -o $turns.arrow; done")
	s.match(s.run("rlpipe eval 1.arrow --baseline 2.arrow --rank-sum").stdout, `(?s)reward_diff +0\.0500.*rank_sum\w* +0\.001`)
}
