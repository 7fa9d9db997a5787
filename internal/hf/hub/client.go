package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxTries    = 5 // in a row that bring nothing new
	maxPages    = 1000
	maxJSONSize = 64 << 20

	maxReasonSize = 300

	// maxPause bounds the wait that a server can ask for. The hub's rate limits last five minutes.
	maxPause = 10 * time.Minute
)

// firstPause is the wait before a second try; it doubles each time.
var firstPause = 250 * time.Millisecond

type client struct {
	repo     string
	endpoint *url.URL
	token    string
	patience time.Duration     // with a silent server
	progress func(line string) // may be nil
}

func newClient(repo string, progress func(string)) (*client, error) {
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT must be an address that starts with https:// or http://")
	}
	c := &client{repo: repo, endpoint: endpoint, token: tokenFor(endpoint), progress: progress, patience: 30 * time.Second}
	if seconds, err := strconv.ParseFloat(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 64); err == nil && seconds > 0 {
		c.patience = time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	return c, nil
}

// RoundTrip adds the token to each request for the hub itself, and so never to a redirect that leaves it.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.token != "" && req.URL.Scheme == c.endpoint.Scheme && req.URL.Host == c.endpoint.Host {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// transient is a failure that another try may get past.
type transient struct {
	error
	retryAfter time.Duration
}

func (t transient) Unwrap() error { return t.error }

// retry calls try until it succeeds, fails for good, or has failed maxTries times without advancing.
func (c *client) retry(ctx context.Context, try func() (advanced bool, err error)) error {
	for failures := 0; ; {
		advanced, err := try()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced {
			failures = 0
		}
		failures++
		t, ok := errors.AsType[transient](err)
		if !ok || failures == maxTries {
			return err
		}
		if t.retryAfter > 0 && c.progress != nil {
			c.progress(fmt.Sprintf("waiting %v, as %s asks", t.retryAfter, c.endpoint.Host))
		}
		if err := sleep(ctx, max(firstPause<<(failures-1), t.retryAfter)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// get asks for address from offset on, and hands a good answer to read.
func (c *client) get(ctx context.Context, address string, offset int64, read func(status int, header http.Header, body io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("no answer for %v", c.patience)) })
	defer watchdog.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "rlpipe")
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := (&http.Client{Transport: c}).Do(req)
	if err != nil {
		// Unwrapped, since the address in the error may be a signed one.
		return transient{error: fmt.Errorf("cannot reach %s (%w): check the network and HF_ENDPOINT, or name a model folder", c.endpoint.Host, errors.Unwrap(err))}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		return c.refusal(resp)
	}
	body := resp.Body
	return read(resp.StatusCode, resp.Header, readerFunc(func(p []byte) (int, error) {
		watchdog.Reset(c.patience)
		n, err := body.Read(p)
		watchdog.Stop()
		if err != nil && err != io.EOF {
			err = transient{error: fmt.Errorf("the connection broke (%w): run the command again to continue", err)}
		}
		return n, err
	}))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *client) refusal(resp *http.Response) error {
	host, status, header := c.endpoint.Host, resp.StatusCode, resp.Header
	variable := "HF_TOKEN"
	if !getsHubToken(c.endpoint) {
		variable = endpointTokenVariable
	}
	switch code := header.Get("X-Error-Code"); {
	case status == http.StatusUnauthorized && c.token != "" && expiryNote(c.token) != "":
		return errors.New(expiryNote(c.token))
	case code == "GatedRepo":
		return fmt.Errorf("it is gated: accept its terms on %s, and set %s to a token of that account", host, variable)
	case code == "RevisionNotFound":
		return fmt.Errorf("%s has no such branch, tag or commit of it", host)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		hint := "a private or gated model needs " + variable
		if c.token != "" {
			hint = "check that your token is valid and may read it"
		}
		return fmt.Errorf("no such folder, and %s does not serve it (HTTP %d%s): check the name; %s", host, status, c.reason(resp), hint)
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500:
		return transient{fmt.Errorf("%s answers HTTP %d%s: try again later", host, status, c.reason(resp)), requestedPause(header)}
	}
	return fmt.Errorf("%s answers HTTP %d%s", host, status, c.reason(resp))
}

// spentLimit matches a limit with no requests left, and the seconds until it resets: "api";r=0;t=55.
// The hub sends the header with every answer.
var spentLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// requestedPause is 0 if the server asks for none.
func requestedPause(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16)
	limit := spentLimit.FindStringSubmatch(header.Get("RateLimit"))
	if limit != nil {
		seconds, _ = strconv.ParseUint(limit[1], 10, 16)
		seconds++ // the count is rounded down
	}
	return min(time.Duration(seconds)*time.Second, maxPause)
}

// reason quotes a short answer in plain words, as a mirror or a proxy gives for what it does not allow.
func (c *client) reason(resp *http.Response) string {
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxReasonSize+1))
	text := strings.TrimSpace(string(data))
	if text == "" || len(data) > maxReasonSize || text[0] == '<' || text[0] == '{' {
		return ""
	}
	if c.token != "" {
		text = strings.ReplaceAll(text, c.token, "[token]")
	}
	return fmt.Sprintf(", %q", text)
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next"?`)

// getJSON also returns the address of the next page, if there is one.
func (c *client) getJSON(ctx context.Context, address string, into any) (next string, err error) {
	err = c.retry(ctx, func() (bool, error) {
		return false, c.get(ctx, address, 0, func(_ int, header http.Header, body io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(body, maxJSONSize))
			if err != nil {
				return err
			}
			if json.Unmarshal(data, into) != nil {
				return fmt.Errorf("%s does not answer like a model hub: check HF_ENDPOINT and any proxy", c.endpoint.Host)
			}
			if m := nextLink.FindStringSubmatch(header.Get("Link")); m != nil {
				// A mirror may pass on the hub's own address, so only the query is taken.
				base, _, _ := strings.Cut(address, "?")
				_, query, _ := strings.Cut(m[1], "?")
				next = base + "?" + query
			}
			return nil
		})
	})
	return next, err
}

// list returns the commit that a revision stands for, and its files.
func (c *client) list(ctx context.Context, revision string) (string, listing, error) {
	api := c.endpoint.String() + "/api/models/" + c.repo
	info := struct{ SHA string }{revision}
	if !commitHash.MatchString(revision) {
		if _, err := c.getJSON(ctx, api+"/revision/"+url.PathEscape(revision), &info); err != nil {
			return "", nil, err
		}
		if !commitHash.MatchString(info.SHA) {
			return "", nil, fmt.Errorf("%s gave no commit for %s", c.endpoint.Host, revision)
		}
	}
	files := listing{}
	address := api + "/tree/" + info.SHA + "?recursive=true"
	for range maxPages {
		var page []struct {
			Type, Path, OID, XetHash string
			Size                     int64
			LFS                      struct {
				OID  string
				Size int64
			}
		}
		var err error
		if address, err = c.getJSON(ctx, address, &page); err != nil {
			return "", nil, err
		}
		for _, entry := range page {
			if !isPlainPath(entry.Path) {
				return "", nil, fmt.Errorf("the repository holds the unsafe file name %q", entry.Path)
			}
			if entry.Type == "file" {
				files[entry.Path] = file{entry.Size, entry.OID, entry.LFS.OID, entry.LFS.Size, entry.XetHash}
			}
		}
		if address == "" {
			return info.SHA, files, nil
		}
	}
	return "", nil, fmt.Errorf("the list of files is longer than %d pages", maxPages)
}

func (c *client) fileURL(commit, name string) string {
	return c.endpoint.String() + (&url.URL{Path: "/" + c.repo + "/resolve/" + commit + "/" + name}).EscapedPath()
}
