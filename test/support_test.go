package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// playSupportHelpers is a server that plays the helpers of the environment support. Its rater calls every reply
// stock comfort, which lowers the mood by 5, and its observer always guesses 35.
func playSupportHelpers(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	reply := "Hm."
	switch {
	case strings.Contains(string(body), "stock comfort"):
		reply = "2"
	case strings.Contains(string(body), "from 0 (worst)"):
		reply = "35"
	}
	answerEveryRoute(w, "helper", fmt.Sprintf(`{"content": %q}`, reply))
}

func TestTheProbeOfASimulatedUserReportsMoodAndCoherence(t *testing.T) {
	s := newShell(t)
	s.addSolutions()
	host := httptest.NewServer(http.HandlerFunc(playSupportHelpers))
	defer host.Close()

	// The mood falls from 40 to 35 and 30, so the guesses are off by 2.5 on average.
	probe := s.run("rlpipe run rlver-probe MODEL=llama TASK=support:test=3 MAX_TOKENS=4 TURNS=2 " +
		"SIMULATOR=helper SERVER=" + host.URL)
	s.match(probe.stdout, `(?s)reward +0\.3000.*coherence +0\.9750.*collapsed +0\.0000`)

	roles := fmt.Sprintf("--role user:server=%[1]s --role rater:server=%[1]s --role observer:server=%[1]s", host.URL)
	for _, turns := range []string{"1", "2"} {
		s.run(pipe(
			"prompts --task support --limit 6",
			"sample --env support:tokens=2,turns="+turns+" "+roles,
			"verify -o "+turns+".arrow",
		))
	}
	comparison := s.run("rlpipe eval 1.arrow --baseline 2.arrow --rank-sum")
	s.match(comparison.stdout, `(?s)reward_diff +0\.0500.*rank_sum\w* +0\.001`)
}
