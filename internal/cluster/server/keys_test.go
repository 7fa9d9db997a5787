package server

import (
	"net/url"
	"strings"
	"testing"
)

// keyOf returns the key that a server would get. It makes no connection.
func keyOf(t *testing.T, keys *Keyring, address string) (string, error) {
	t.Helper()
	server, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	key, _, err := keys.keyFor(server)
	return key, err
}

func TestOpenAIsKeyGoesOnlyToOpenAI(t *testing.T) {
	t.Setenv("RLPIPE_API_KEY", "")
	t.Setenv("OPENAI_API_KEY", "theirs")
	for address, want := range map[string]string{
		"https://api.openai.com/v1":           "theirs",
		"https://eu.api.openai.com/v1":        "theirs",
		"http://api.openai.com/v1":            "",
		"http://localhost:8000":               "",
		"https://api.openai.com.example/v1":   "",
		"https://example.test/api.openai.com": "",
	} {
		got, err := keyOf(t, new(Keyring), address)
		if err != nil || got != want {
			t.Errorf("%s gets %q, %v", address, got, err)
		}
	}
}

func TestTheGeneralKeyGoesToOneServerOfAStage(t *testing.T) {
	t.Setenv("RLPIPE_API_KEY", "general")
	t.Setenv("OPENAI_API_KEY", "theirs")
	t.Setenv("RLPIPE_API_KEY_B_TEST_8000", "own")
	t.Setenv("RLPIPE_API_KEY_C_TEST", "")
	keys := new(Keyring)
	for address, want := range map[string]string{
		"http://a.test:8000/v1":    "general",
		"http://a.test:8000/other": "general",
		"http://b.test:8000":       "own",
		"http://c.test":            "",
		"https://api.openai.com":   "theirs",
	} {
		got, err := keyOf(t, keys, address)
		if err != nil || got != want {
			t.Errorf("%s gets %q, %v", address, got, err)
		}
	}
	got, err := keyOf(t, keys, "http://a.test:9000")
	if got != "" || err == nil || !strings.Contains(err.Error(), "RLPIPE_API_KEY_A_TEST_9000") {
		t.Errorf("a second server gets %q, %v", got, err)
	}
}
