package hub

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// endpointTokenVariable holds the token for an HF_ENDPOINT that is not Hugging Face's.
const endpointTokenVariable = "RLPIPE_HF_TOKEN"

// tokenFor returns the access token to send to an endpoint, or "".
// A Hugging Face token is never sent to a mirror, since anyone may run a mirror.
func tokenFor(endpoint *url.URL) string {
	endpointToken := strings.TrimSpace(os.Getenv(endpointTokenVariable))
	if endpointToken != "" || !getsHubToken(endpoint) || isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return endpointToken
	}
	token := cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))
	if token == "" {
		saved, _ := os.ReadFile(tokenPath()) // Most users have no token file.
		token = string(saved)
	}
	return strings.TrimSpace(token)
}

// getsHubToken reports whether an endpoint is Hugging Face itself, or a proxy or tunnel on this machine.
func getsHubToken(endpoint *url.URL) bool {
	host := strings.ToLower(endpoint.Hostname())
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return true
	}
	return endpoint.Scheme == "https" && (host == "huggingface.co" || host == "hf.co")
}

// isTrue reads an environment variable's value as huggingface_hub does.
func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// tokenPath returns the file in which `hf auth login` saves the token. It is empty for a user without a home folder.
func tokenPath() string {
	path, _ := expandHome(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(homeDir(), "token")))
	return path
}

// expiryNote returns a message if `hf auth login` stored the token with an expiry that has passed, and otherwise "".
// That command keeps an INI file with a section for each token.
func expiryNote(token string) string {
	stored, _ := os.ReadFile(filepath.Join(filepath.Dir(tokenPath()), "stored_tokens")) // It may not exist.
	for section := range strings.SplitSeq("\n"+string(stored), "\n[") {
		name, lines, _ := strings.Cut(section, "]")
		fields := map[string]string{}
		for line := range strings.Lines(lines) {
			key, value, _ := strings.Cut(line, "=")
			fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		seconds, err := strconv.ParseInt(fields["expires_at"], 10, 64)
		expiry := time.Unix(seconds, 0)
		if err == nil && fields["hf_token"] == token && expiry.Before(time.Now()) {
			return fmt.Sprintf("your stored token %q expired on %s: run `hf auth login`, or set HF_TOKEN",
				name, expiry.UTC().Format(time.DateOnly))
		}
	}
	return ""
}
