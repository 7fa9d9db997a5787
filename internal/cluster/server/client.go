// Package server is a client of OpenAI-compatible servers, such as vLLM, SGLang and llama.cpp.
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
	maxReplyBytes = 256 << 20
	// maxPause bounds what Retry-After can ask for.
	maxPause = 10 * time.Minute
)

// firstPause doubles at each retry. Tests shorten it.
var firstPause = time.Second

// Options say how patient a client is.
type Options struct {
	Concurrency, Retries int
	Timeout              time.Duration // of one try
	Notef                func(format string, args ...any)
	Keys                 *Keyring // shared by the clients of a stage; nil does for a single one
}

// A Client is safe for concurrent use.
type Client struct {
	base        *url.URL
	key         string
	keyVariable string
	http        *retryablehttp.Client

	refusesMaxTokens atomic.Bool
}

// New takes the key from the environment. An address without a path gets /v1.
func New(address string, o Options) (*Client, error) {
	base, err := url.Parse(address)
	switch { // the address is not repeated, as it may hold a secret
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the server's address must be a URL such as http://localhost:8000/v1")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("the server's address is recorded, so it cannot hold a password or a query; put the key in RLPIPE_API_KEY")
	case strings.Trim(base.Path, "/") == "":
		base.Path = "/v1"
	}
	c := &Client{base: base, http: retryablehttp.NewClient()}
	c.key, c.keyVariable, err = cmp.Or(o.Keys, new(Keyring)).keyFor(base)
	if err != nil {
		return nil, err
	}
	c.http.Logger, c.http.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	c.http.RetryMax, c.http.RetryWaitMin, c.http.RetryWaitMax = o.Retries, firstPause, 30*time.Second
	c.http.Backoff = func(least, most time.Duration, try int, reply *http.Response) time.Duration {
		pause, what := min(retryablehttp.DefaultBackoff(least, most, try, reply), maxPause), "does not answer"
		if reply != nil && reply.StatusCode != http.StatusOK {
			what = fmt.Sprint("answers HTTP ", reply.StatusCode)
		}
		o.Notef("%s %s; trying again in %s", c, what, pause.Round(time.Millisecond))
		return pause
	}
	c.http.HTTPClient.Timeout = o.Timeout
	c.http.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // the key goes nowhere else
	c.http.HTTPClient.Transport.(*http.Transport).MaxIdleConnsPerHost = o.Concurrency
	return c, nil
}

func (c *Client) String() string { return c.base.String() }

// A Refusal is an answer other than success.
type Refusal struct {
	Status  int
	Message string // the server's own words
	text    string
}

func (r Refusal) Error() string { return r.text }

// call posts body, or gets if it is nil, and decodes the answer into reply unless that is nil.
func (c *Client) call(ctx context.Context, path string, body, reply any) error {
	method, address := http.MethodGet, c.base.JoinPath(path).String()
	var sent []byte
	if body != nil {
		var err error
		if sent, err = json.Marshal(body); err != nil {
			return err
		}
		method = http.MethodPost
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, method, address, sent)
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/json"); c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	var data []byte
	read := func(r *http.Response) (err error) {
		data, err = io.ReadAll(io.LimitReader(r.Body, maxReplyBytes))
		return err
	}
	request.SetResponseHandler(read) // so an answer that breaks off is asked for again
	response, err := c.http.Do(request)
	if response != nil {
		defer response.Body.Close()
	}
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", address, cmp.Or(errors.Unwrap(err), err))
	}
	if response.StatusCode/100 != 2 {
		if response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests {
			_ = read(response) // the handler sees no answer that is worth a retry
		}
		return c.refusal(address, response.StatusCode, data)
	}
	if reply != nil && json.Unmarshal(data, reply) != nil {
		return fmt.Errorf("%s does not answer like an OpenAI-compatible server: %q", address, c.excerpt(data))
	}
	return nil
}

func (c *Client) refusal(address string, status int, data []byte) error {
	var said struct {
		Message string
		Error   struct{ Message string }
	}
	if _ = json.Unmarshal(data, &said); said.Error.Message+said.Message != "" {
		data = []byte(cmp.Or(said.Error.Message, said.Message))
	}
	text := fmt.Sprintf("%s answers HTTP %d: %q", address, status, c.excerpt(data))
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		text += "; check " + c.keyVariable
	}
	return Refusal{Status: status, Message: c.excerpt(data), text: text}
}

// excerpt is safe for a log: some servers repeat the key that they refuse.
func (c *Client) excerpt(data []byte) string {
	if c.key != "" {
		data = bytes.ReplaceAll(data, []byte(c.key), []byte("[key]"))
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(data[:min(len(data), 400)])), "")
}
