package server

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
)

const (
	generalKeyVariable = "RLPIPE_API_KEY"
	openAIKeyVariable  = "OPENAI_API_KEY"
)

// A Keyring decides which API key each server of a stage gets, so that no key goes to a server that it was not
// meant for. A server gets the first of these that applies:
//
//   - the variable that is named after its host and port, even if the variable is set to the empty string;
//   - OPENAI_API_KEY, if the server is OpenAI's;
//   - RLPIPE_API_KEY, which only one server may get.
//
// A stage must make all its clients before its first request. If two servers would get RLPIPE_API_KEY, the second
// client then fails before the key has gone to either.
type Keyring struct {
	mu     sync.Mutex
	holder *url.URL // the server that was given RLPIPE_API_KEY
}

// keyFor returns a server's key, which may be empty, and the variable that it comes from.
func (k *Keyring) keyFor(server *url.URL) (key, variable string, err error) {
	own := ownKeyVariable(server)
	key, hasOwn := os.LookupEnv(own)
	if hasOwn {
		return strings.TrimSpace(key), own, nil
	}
	key = strings.TrimSpace(os.Getenv(openAIKeyVariable))
	if key != "" && isOpenAI(server) {
		return key, openAIKeyVariable, nil
	}
	key = strings.TrimSpace(os.Getenv(generalKeyVariable))
	if key == "" {
		return "", generalKeyVariable, nil
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holder != nil && !sameServer(k.holder, server) {
		return "", "", fmt.Errorf("%s may be meant for %s or for %s; "+
			"give each its own key, or an empty one, in %s and %s",
			generalKeyVariable, k.holder, server, ownKeyVariable(k.holder), own)
	}
	k.holder = server
	return key, generalKeyVariable, nil
}

func sameServer(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && ownKeyVariable(a) == ownKeyVariable(b)
}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]`)

// ownKeyVariable names the variable of one server: RLPIPE_API_KEY_GPU1_8000 for http://gpu1:8000.
func ownKeyVariable(server *url.URL) string {
	return generalKeyVariable + "_" + notInVariables.ReplaceAllString(strings.ToUpper(server.Host), "_")
}

// isOpenAI reports whether the server is api.openai.com or a regional host such as eu.api.openai.com.
func isOpenAI(server *url.URL) bool {
	return server.Scheme == "https" && strings.HasSuffix("."+strings.ToLower(server.Hostname()), ".api.openai.com")
}
