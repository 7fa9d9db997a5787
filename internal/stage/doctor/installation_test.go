package doctor

import "testing"

func TestFailureLinePrefersSamplesOwnMessage(t *testing.T) {
	for stderr, want := range map[string]string{
		"a line of XLA's log\nsample: no device\n": "sample: no device",
		"SIGILL: illegal instruction\nPC=0x0\n":    "SIGILL: illegal instruction",
		"\n":                                       "no message",
	} {
		got := failureLine(stderr)
		if got != want {
			t.Errorf("%q gives %q, want %q", stderr, got, want)
		}
	}
}
