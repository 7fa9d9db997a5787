package test

import "slices"

// This file has the helpers that look at rows and at run directories.

type row struct {
	Step, Policy       int
	PromptID           string `json:"prompt_id"`
	Tokens             []int
	Logprobs           []float64
	Completion, Finish string
	Keep               *bool
}

// rows is the output of a script whose last stage is told to write JSON Lines.
func (s shell) rows(script string) []row {
	s.Helper()
	return decode[row](s, s.run(script+" --format jsonl").stdout)
}

func (s shell) rollouts(run string) []row {
	s.Helper()
	return s.rows("advantage " + run + "/rollouts/*.parquet")
}

// metric is one value for each step. A null fails the test.
func (s shell) metric(run, name string) (values []float64) {
	s.Helper()
	for _, line := range decode[map[string]any](s, s.read(run+"/metrics.jsonl")) {
		value, ok := line[name].(float64)
		if !ok {
			s.Fatalf("%s is not a number in %v", name, line)
		}
		values = append(values, value)
	}
	return values
}

func (s shell) wantSteps(run string, n int) {
	s.Helper()
	want := make([]float64, n)
	for i := range want {
		want[i] = float64(i)
	}
	if got := s.metric(run, "step"); !slices.Equal(got, want) {
		s.Errorf("%s has metrics of steps %v, want %v", run, got, want)
	}
}

// wantOnPolicy checks that sample drew from the weights that update had.
func (s shell) wantOnPolicy(run string) {
	s.Helper()
	if gaps := s.metric(run, "logprob_gap"); slices.Max(gaps) > 0.03 {
		s.Errorf("logprob_gap of %s is %v", run, gaps)
	}
}

func (s shell) weightsFile(policy string) string {
	if s.exists(policy + "/model.safetensors") {
		return policy + "/model.safetensors"
	}
	return policy + "/adapter_model.safetensors"
}

func (s shell) weights(policy string) string {
	s.Helper()
	return s.read(s.weightsFile(policy))
}

func (s shell) wantSameWeights(same bool, a, b string) {
	s.Helper()
	if got := s.weights(a) == s.weights(b); got != same {
		s.Errorf("the weights of %s and %s are equal: %v, want %v", a, b, got, same)
	}
}
