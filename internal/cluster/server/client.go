// Package server is a client of OpenAI-compatible servers, such as vLLM, SGLang and llama.cpp.
// It retries failed requests, hides the differences between the servers,
// and keeps API keys out of every message.
package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	maxReplyBytes   = 256 << 20
	maxExcerptBytes = 400 // how much of a reply an error message quotes

	maxBackoff    = 30 * time.Second
	maxRetryAfter = 10 * time.Minute // the cap on the pause that a Retry-After header asks for
)

// firstBackoff is the pause before the first retry. Each later pause doubles. Tests shorten it.
var firstBackoff = time.Second

// Options configure a [Client].
type Options struct {
	Concurrency int           // how many connections are kept open; the caller limits the requests
	Retries     int           // the most retries after a broken connection, HTTP 429 or 5xx
	Timeout     time.Duration // the time limit of one try
	// Notef logs a message before each retry.
	Notef func(format string, args ...any)
	// Keys is shared by all the clients of a stage. It may be nil if the stage has only one client.
	Keys *Keyring
}

// A Client talks to one server. It is safe for concurrent use.
type Client struct {
	base        *url.URL
	key         string
	keyVariable string // the environment variable that key comes from
	http        *retryablehttp.Client

	refusesMaxTokens atomic.Bool
}

// New returns a client without contacting the server. An address that has no path gets /v1.
// The key comes from the environment, by the rules of [Keyring].
func New(address string, options Options) (*Client, error) {
	base, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	keys := cmp.Or(options.Keys, new(Keyring))
	key, keyVariable, err := keys.keyFor(base)
	if err != nil {
		return nil, err
	}
	return &Client{base: base, key: key, keyVariable: keyVariable, http: newHTTPClient(base, options)}, nil
}

// parseAddress does not repeat the address in its errors, as the address may hold a secret.
func parseAddress(address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the server's address must be a URL such as http://localhost:8000/v1")
	}
	if base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("the server's address is recorded, so it cannot hold a password or a query; " +
			"put the key in RLPIPE_API_KEY")
	}
	if strings.Trim(base.Path, "/") == "" {
		base.Path = "/v1"
	}
	return base, nil
}

func newHTTPClient(base *url.URL, options Options) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.RetryMax = options.Retries
	client.RetryWaitMin = firstBackoff
	client.RetryWaitMax = maxBackoff
	client.Backoff = func(shortest, longest time.Duration, try int, response *http.Response) time.Duration {
		pause := min(retryablehttp.DefaultBackoff(shortest, longest, try, response), maxRetryAfter)
		problem := "does not answer"
		if response != nil && response.StatusCode != http.StatusOK {
			problem = fmt.Sprint("answers HTTP ", response.StatusCode)
		}
		options.Notef("%s %s; trying again in %s", base, problem, pause.Round(time.Millisecond))
		return pause
	}
	client.HTTPClient.Timeout = options.Timeout
	client.HTTPClient.Transport.(*http.Transport).MaxIdleConnsPerHost = options.Concurrency
	// Redirects are not followed, so the key goes nowhere else.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client
}

// String returns the server's address.
func (c *Client) String() string { return c.base.String() }

// A Refusal is the error for an HTTP status other than success.
type Refusal struct {
	Status  int
	Message string // the server's own words

	description string
}

func (r Refusal) Error() string { return r.description }

// AsRefusal returns the Refusal that err wraps, or the zero Refusal if err wraps no Refusal.
func AsRefusal(err error) Refusal {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal
}

// get decodes the JSON at a path into reply.
func (c *Client) get(ctx context.Context, path string, reply any) error {
	return c.call(ctx, http.MethodGet, path, nil, reply)
}

// post sends body as JSON, and decodes the answer into reply unless that is nil.
func (c *Client) post(ctx context.Context, path string, body Body, reply any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, path, encoded, reply)
}

func (c *Client) call(ctx context.Context, method, path string, body []byte, reply any) error {
	address := c.base.JoinPath(path).String()
	request, err := retryablehttp.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	status, data, err := c.send(request)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", address, cmp.Or(errors.Unwrap(err), err))
	}
	if status < http.StatusOK || status >= http.StatusMultipleChoices {
		return c.refusal(address, status, data)
	}
	if reply != nil && json.Unmarshal(data, reply) != nil {
		return fmt.Errorf("%s does not answer like an OpenAI-compatible server: %q", address, c.excerpt(data))
	}
	return nil
}

// send returns the status and the body of the last try.
func (c *Client) send(request *retryablehttp.Request) (status int, body []byte, err error) {
	readBody := func(response *http.Response) (err error) {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
		return err
	}
	// Reading the body inside the handler makes the library also retry when the body is cut short.
	request.SetResponseHandler(readBody)
	response, err := c.http.Do(request)
	if response != nil {
		defer response.Body.Close()
	}
	if err != nil {
		return 0, nil, err
	}
	// The library does not call the handler for 429 or 5xx, so read that body here. It is needed only for the error
	// message.
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		_ = readBody(response)
	}
	return response.StatusCode, body, nil
}

func (c *Client) refusal(address string, status int, body []byte) Refusal {
	var reply struct {
		Message string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal(body, &reply) // a body of another form is quoted as it is
	message := c.excerpt([]byte(cmp.Or(reply.Error.Message, reply.Message, string(body))))

	description := fmt.Sprintf("%s answers HTTP %d: %q", address, status, message)
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		description += "; check " + c.keyVariable
	}
	return Refusal{Status: status, Message: message, description: description}
}

// excerpt returns the start of a reply in a form that is safe to log. Some servers repeat the key that they refuse.
func (c *Client) excerpt(body []byte) string {
	if c.key != "" {
		body = bytes.ReplaceAll(body, []byte(c.key), []byte("[key]"))
	}
	start := string(body[:min(len(body), maxExcerptBytes)])
	return strings.ToValidUTF8(strings.TrimSpace(start), "")
}
