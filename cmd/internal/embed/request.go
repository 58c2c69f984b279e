package embed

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
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

// parseEndpoint takes a server's address, its API's base or the route itself.
func parseEndpoint(endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fault.Badf("--endpoint is not a URL: write it as http://localhost:8080/v1")
	case u.User != nil:
		return nil, fault.Badf("--endpoint holds a name or a password, which others on this machine can see: put the key in the environment (see --api-key-env)")
	}
	if u.Path = cmp.Or(strings.TrimRight(u.Path, "/"), "/v1"); !strings.HasSuffix(u.Path, "/embeddings") && dialectOf(u.Path) == openAI {
		u.Path += "/embeddings"
	}
	return u, nil
}

// shown leaves out the query, which may hold a secret.
func shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

// sameOriginOnly keeps the key and the users' text from any server but the named one.
func sameOriginOnly(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// A cause sorts failed requests by what could fix them.
type cause int

const (
	hopeless    cause = iota // the key, the route or the model is wrong
	unavailable              // time may
	throttled                // more time may
	crashed                  // time may, or else one of the texts is to blame
	garbled                  // the reply does not answer the request
	refused                  // one of the texts is to blame, or their number
	tooLong                  // the same, and the server says so
)

// A failure is a request that gave no vectors.
type failure struct {
	error
	cause cause
	// wait is what Retry-After asked for, if it asked.
	wait  time.Duration
	asked bool
}

// post makes one request, and returns a result for each text, in order.
func (c *Client) post(ctx context.Context, texts []string) ([]Result, *failure) {
	header, reply, f := c.send(ctx, texts)
	if f != nil {
		return nil, f
	}
	a := c.dialect.answer(header, reply)
	results, f := c.parse(a, reply, len(texts))
	if f != nil || c.areCharacters(ctx, a.tokens, texts) {
		return results, f
	}
	if c.tokens.Add(int64(a.tokens)); len(texts) == 1 { // the count is the whole request's
		results[0].Tokens = a.tokens
	}
	return results, nil
}

// areCharacters finds a count that is not of tokens, as Infinity's is by default.
// Chinese may have a token for each character, so a test text decides.
func (c *Client) areCharacters(ctx context.Context, count int, texts []string) bool {
	characters := 0
	for _, text := range texts {
		characters += utf8.RuneCountInString(strings.TrimSpace(text))
	}
	if count == characters && c.countsCharacters.Load() == nil {
		text := testText()
		header, reply, f := c.send(ctx, []string{text})
		if f != nil {
			return true // better no count than a wrong one
		}
		does := c.dialect.answer(header, reply).tokens == len(text)
		if c.countsCharacters.CompareAndSwap(nil, &does) && does {
			c.config.Note("the server counts characters as tokens, so its counts are left out; start Infinity with --lengths-via-tokenize")
		}
	}
	does := c.countsCharacters.Load()
	return does != nil && *does
}

func (c *Client) send(ctx context.Context, texts []string) (http.Header, []byte, *failure) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(c.dialect.request(c.config, texts))
	if err != nil {
		return nil, nil, &failure{error: err}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), &body)
	if err != nil {
		return nil, nil, c.unreachable(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "pluralrm")
	if c.config.Key != "" {
		request.Header.Set(authorisation(c.url, c.config.Key))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, c.unreachable(err)
	}
	defer response.Body.Close()
	c.reached.Store(true)
	const mostPerText = 4 << 20
	reply, err := io.ReadAll(io.LimitReader(response.Body, int64(len(texts))*mostPerText))
	switch {
	case err != nil:
		return nil, nil, c.unreachable(err)
	case response.StatusCode != http.StatusOK:
		return nil, nil, c.refusal(response, reply)
	}
	return response.Header, reply, nil
}

func (c *Client) unreachable(err error) *failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL's query
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &failure{cause: unavailable, error: fmt.Errorf("%s gave no answer in %s; if it is slow, raise --timeout or lower --batch-size and --concurrency", shown(c.url), c.config.Timeout)}
	}
	return &failure{cause: unavailable, error: fmt.Errorf("cannot reach %s: %s", shown(c.url), c.quote(err.Error()))}
}

var errTooLong = errors.New("shorten prompts with --max-chars, or raise the server's limit")

var saysTooLong = regexp.MustCompile(`(?i)too (large|long|many tokens)|context (length|size)|maximum (context|input|allowed|sequence)|less than \d+ (tokens|characters)|at most \d+ characters`)

func (c *Client) refusal(response *http.Response, reply []byte) *failure {
	status, message := response.StatusCode, messageIn(reply)
	said := strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %s", shown(c.url), status, http.StatusText(status), c.quote(message)), ": ")
	f := &failure{error: errors.New(said)}
	f.wait, f.asked = retryAfter(response.Header, time.Now())
	elsewhere, notRedirected := response.Location()
	switch {
	case status/100 == 3 && notRedirected == nil:
		f.error = fault.Badf("%s redirects to %s, and nothing is sent there unless you name it as --endpoint", shown(c.url), c.quote(shown(elsewhere)))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f.error = fault.Badf("%s; put the server's key in %s, or name another variable with --api-key-env", said, c.config.KeyName)
	case status == http.StatusTooManyRequests && strings.Contains(message, "Request too large"): // no wait helps
		f.cause, f.error = refused, fault.Badf("%s", said)
	case status == http.StatusTooManyRequests:
		f.cause = throttled
	case status == http.StatusRequestTimeout || status > http.StatusNotImplemented:
		f.cause = unavailable
	case saysTooLong.MatchString(message): // llama.cpp says so with a 500
		f.cause, f.error = tooLong, fault.Badf("%s; %w", said, errTooLong)
	case status == http.StatusInternalServerError || status == http.StatusFailedDependency: // TEI's model failed
		f.cause = crashed
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
		f.cause, f.error = refused, fault.Badf("%s", said)
	default:
		f.error = fault.Badf("%s; check --endpoint and --embedding-model, and that the server was started for embeddings", said)
	}
	return f
}

// messageIn finds the words in an error's body, where servers put them.
func messageIn(reply []byte) string {
	var body map[string]json.RawMessage
	if json.Unmarshal(reply, &body) == nil {
		for _, key := range []string{"error", "message", "detail"} {
			if inner, ok := body[key]; ok {
				return messageIn(inner)
			}
		}
	}
	text := string(reply)
	_ = json.Unmarshal(reply, &text) // anything but a string stays as it came
	return text
}

// quote makes a server's words fit for a log. Some servers echo the key.
func (c *Client) quote(said string) string {
	for _, secret := range []string{c.config.Key, c.url.RawQuery} {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "[hidden]")
		}
	}
	return table.Cut(table.Printable(strings.Join(strings.Fields(said[:min(len(said), 4096)]), " ")), 300)
}

// retryAfter reads seconds, a date, or the milliseconds that OpenAI and Azure send.
func retryAfter(header http.Header, now time.Time) (wait time.Duration, asked bool) {
	for _, h := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(header.Get(h.name), 64); err == nil && n >= 0 {
			return time.Duration(min(n, 1e9) * float64(h.unit)), true
		}
	}
	date, err := http.ParseTime(header.Get("Retry-After"))
	return max(date.Sub(now), 0), err == nil
}

// parse puts a reply's vectors in the order of the texts. A reply that is short
// is dropped whole: its server may have numbered the rest anew.
func (c *Client) parse(a answer, reply []byte, texts int) ([]Result, *failure) {
	garble := func(format string, args ...any) *failure {
		return &failure{cause: garbled, error: fmt.Errorf("%s answered with %s", shown(c.url), fmt.Sprintf(format, args...))}
	}
	if a.entries == nil {
		return nil, garble("something other than a list of embeddings: %s", c.quote(messageIn(reply)))
	}
	if len(a.entries) != texts {
		return nil, garble("%d embeddings for %d texts", len(a.entries), texts)
	}
	results := make([]Result, texts)
	for index, entry := range a.entries {
		if entry.Index != nil {
			index = *entry.Index
		}
		if index < 0 || index >= texts || results[index].settled() {
			return nil, garble("the index %d twice or out of range", index)
		}
		vector, problem := vectorIn(entry.Embedding)
		if results[index].Vector = vector; problem != "" {
			results[index].Err = garble("%s", problem).error
		} else if asked := c.config.Dimensions; asked > 0 && len(vector) != asked {
			return nil, &failure{error: fault.Badf("%w: %s gave %d values where %d were asked for; leave --dimensions out", ErrOtherKind, shown(c.url), len(vector), asked)}
		}
	}
	if !strings.Contains(strings.ToLower(a.model), strings.ToLower(c.config.Model)) && a.model != "" && !sameModel(a.model, c.config.Model) {
		c.otherModel.Do(func() {
			c.config.Note(fmt.Sprintf("the server calls its model %q, not %q; some servers answer to any name", c.quote(a.model), c.config.Model))
		})
	}
	return results, nil
}

func vectorIn(raw json.RawMessage) (vector []float32, problem string) {
	switch err := json.Unmarshal(raw, &vector); {
	case err != nil:
		return nil, "an embedding that is not one list of float32 numbers; is the server pooling its tokens?"
	case bytes.Contains(raw, []byte("null")): // a NaN, which Unmarshal leaves at zero
		return nil, "null in an embedding"
	case length(vector) == 0:
		return nil, "an embedding that is empty or all zeros"
	}
	return vector, ""
}
