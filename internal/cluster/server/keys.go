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

// A Keyring decides which key each server of a stage gets. Make all the stage's clients before the
// first request, so that a key whose server is in doubt goes to none.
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
	if k.holder != nil && (ownKeyVariable(k.holder) != own || k.holder.Scheme != server.Scheme) {
		return "", "", fmt.Errorf("%s may be meant for %s or for %s; give each its own key, or an empty one, in %s and %s",
			generalKeyVariable, k.holder, server, ownKeyVariable(k.holder), own)
	}
	k.holder = server
	return key, generalKeyVariable, nil
}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]`)

// ownKeyVariable is RLPIPE_API_KEY_GPU1_8000 for http://gpu1:8000.
func ownKeyVariable(server *url.URL) string {
	return generalKeyVariable + "_" + notInVariables.ReplaceAllString(strings.ToUpper(server.Host), "_")
}

// isOpenAI includes its regional hosts, such as eu.api.openai.com.
func isOpenAI(server *url.URL) bool {
	return server.Scheme == "https" && strings.HasSuffix("."+strings.ToLower(server.Hostname()), ".api.openai.com")
}
