package embed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"pluralrm/internal/fault"
)

// Config says which server to ask, and how hard.
type Config struct {
	Endpoint, Model string
	// Dimensions, if positive, asks the server to shorten its vectors.
	Dimensions int
	// Raw asks it not to normalise them, which only TEI can be asked.
	Raw bool
	// AllowTruncation accepts the vector of a text whose end the server dropped.
	AllowTruncation bool
	// Key is sent unless it is empty. Errors name KeyName, the variable that it came from.
	Key, KeyName string
	// BatchSize bounds the texts in a request, and Concurrency the requests under way.
	BatchSize, Concurrency int
	Retries                int
	// Timeout bounds one attempt.
	Timeout time.Duration
	// Note receives warnings, from any goroutine.
	Note func(string)
}

// A Client asks one server for embeddings. It is safe for concurrent use, and
// all its callers share one bound on requests.
type Client struct {
	config  Config
	url     *url.URL
	dialect dialect
	http    *http.Client
	slots   chan struct{}
	backoff time.Duration // before the first retry

	reached    atomic.Bool
	tokens     atomic.Int64
	otherModel sync.Once
	// countsCharacters is nil until a count has given cause to ask.
	countsCharacters atomic.Pointer[bool]
	reach            reach

	mu        sync.Mutex
	notBefore time.Time // what Retry-After asked for holds for every request
}

const (
	batchBytes  = 512 << 10 // of text; escaped, it stays below TEI's 2 MB
	longestWait = 10 * time.Minute
	// So many texts failing one after another show a fault that is not theirs.
	mostFailures = 64
)

// NewClient checks the configuration. It sends nothing.
func NewClient(config Config) (*Client, error) {
	u, err := parseEndpoint(config.Endpoint)
	config.Key = strings.TrimSpace(config.Key)
	switch {
	case err != nil:
		return nil, err
	case config.BatchSize < 1 || config.Concurrency < 1 || config.Concurrency > 1024:
		return nil, fault.Badf("--batch-size must be 1 or more, and --concurrency from 1 to 1024")
	case config.Dimensions < 0:
		return nil, fault.Badf("--dimensions must be 1 or more")
	case config.Retries < 0 || config.Timeout <= 0:
		return nil, fault.Badf("--retries must be 0 or more, and --timeout more than 0")
	case strings.ContainsFunc(config.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, fault.Badf("the key in %s holds a character that no key has; copy it again", config.KeyName)
	}
	if address, _ := netip.ParseAddr(u.Hostname()); config.Key != "" && u.Scheme == "http" && u.Hostname() != "localhost" && !address.IsLoopback() {
		config.Note(fmt.Sprintf("the key in %s travels to %s unencrypted; prefer https", config.KeyName, u.Host))
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = config.Concurrency, config.Concurrency
	return &Client{
		config: config, url: u, dialect: dialectOf(u.Path), http: &http.Client{Transport: transport, CheckRedirect: sameOriginOnly},
		slots: make(chan struct{}, config.Concurrency), backoff: time.Second / 4,
		reach: reach{turn: make(chan struct{}, 1), whole: leastReach},
	}, nil
}

// Tokens returns how many tokens the server has counted so far.
func (c *Client) Tokens() int64 { return c.tokens.Load() }

// A Result is a text's vector, or why it has none.
type Result struct {
	Vector []float32
	// Tokens is 0 unless the text had a request to itself and the server counted, or the model is local.
	Tokens int
	// Shortened says that a local model could not read the text at once. A cache does not keep that.
	Shortened bool
	Err       error
}

func (r Result) settled() bool { return r.Vector != nil || r.Err != nil }

// A call is one run of embed.
type call struct {
	*Client
	texts []string
	whole bool // a text that the server cuts must fail
	// Requests are bound to ctx. Once going has ended no other starts, but those
	// under way finish, since they are paid for.
	ctx, going context.Context

	mu       sync.Mutex
	done     func(text int, r Result) error
	failures int // since the last vector
}

// embed passes each text's result to done, one at a time and in any order. It
// ends early at an error of done's, or at one that is no single text's.
func (c *Client) embed(ctx context.Context, texts []string, done func(text int, r Result) error) error {
	going, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	k := &call{Client: c, texts: texts, whole: !c.config.AllowTruncation, ctx: ctx, going: going, done: done}
	var requests sync.WaitGroup
	for from := 0; from < len(texts) && going.Err() == nil; {
		first, end := from, from+1
		for size := len(texts[first]); end < min(len(texts), first+c.config.BatchSize) && size+len(texts[end]) <= batchBytes; end++ {
			size += len(texts[end])
		}
		from = end
		select {
		case <-going.Done():
		case c.slots <- struct{}{}:
			requests.Go(func() {
				defer func() { <-c.slots }()
				if err := k.settle(first, end, c.config.Retries); err != nil {
					stop(err)
				}
			})
		}
	}
	requests.Wait()
	return context.Cause(going)
}

// settle gets a result for each of a run of texts. Where a request fails for
// what may be one text's sake, it halves the run until that text is alone.
func (k *call) settle(first, end, blindRetries int) error {
	results, f := k.persist(k.texts[first:end], blindRetries)
	if f != nil && f.cause > throttled && end-first == 1 {
		if err := k.checkServer(f); err != nil {
			return err
		}
		if f.cause == refused { // an outage may have ended just now
			results, f = k.persist(k.texts[first:end], 0)
		}
	}
	switch {
	case f == nil:
		if k.whole {
			if err := k.failCuts(k.texts[first:end], results); err != nil {
				return err
			}
		}
		return k.deliver(first, results)
	case f.cause <= throttled:
		return f.error
	case end-first == 1:
		return k.deliver(first, []Result{{Err: f.error}})
	}
	middle := (first + end) / 2
	if err := k.settle(first, middle, min(blindRetries, 1)); err != nil {
		return err
	}
	return k.settle(middle, end, min(blindRetries, 1))
}

// testText is one that every server can embed, and that no proxy has in its cache.
func testText() string { return fmt.Sprintf("This is a test, number %06d.", rand.N(1_000_000)) }

// checkServer tells an outage from a bad text, which may get the same answer.
func (k *call) checkServer(alone *failure) error {
	_, f := k.persist([]string{testText()}, min(k.config.Retries, 1))
	switch {
	case f == nil:
		return nil
	case f.cause <= throttled:
		return f.error
	}
	return fmt.Errorf("the embedding server fails on a short test text too, so no row is to blame: %w", alone.error)
}

func (k *call) deliver(first int, results []Result) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, r := range results {
		if doneErr := k.done(first+i, r); err == nil {
			err = doneErr
		}
		if r.Err == nil {
			k.failures = 0
		} else if !errors.Is(r.Err, errTooLong) {
			k.failures++
		}
		if k.failures >= mostFailures && err == nil {
			err = fmt.Errorf("%d texts in a row have failed, so the fault is not theirs: %w", mostFailures, r.Err)
		}
	}
	return err
}

// persist repeats a request while time may fix it. BlindRetries is the limit
// where a text may as well be to blame.
func (k *call) persist(texts []string, blindRetries int) ([]Result, *failure) {
	var wait time.Duration
	for attempt := 0; ; attempt++ {
		if err := k.pause(wait); err != nil {
			return nil, &failure{error: err}
		}
		results, f := k.post(k.ctx, texts)
		if f == nil {
			return results, nil
		}
		retries := 0
		switch {
		case f.cause == unavailable && !k.reached.Load(): // likelier a wrong address than an outage
			retries = min(k.config.Retries, 2)
		case f.cause == unavailable || f.cause == throttled:
			retries = k.config.Retries
		case f.cause == crashed:
			retries = blindRetries
		case f.cause == garbled:
			retries = min(blindRetries, 2)
		}
		if attempt >= retries || k.going.Err() != nil {
			return nil, f
		}
		if f.wait > longestWait {
			return nil, &failure{error: fmt.Errorf("%w; it asks for a wait of %s", f.error, f.wait.Round(time.Second))}
		}
		if wait = k.delay(f, attempt); max(wait, f.wait) >= 2*time.Second {
			k.config.Note(fmt.Sprintf("trying again in %s: %v", max(wait, f.wait).Round(time.Second), f.error))
		}
	}
}

// delay returns how long to wait after a failed attempt, and holds every other
// request back for as long as the server asked.
func (c *Client) delay(f *failure, attempt int) time.Duration {
	wait := c.backoff << min(attempt, 10)
	if f.asked {
		c.mu.Lock()
		defer c.mu.Unlock()
		if until := time.Now().Add(f.wait); until.After(c.notBefore) {
			c.notBefore = until
		}
	} else if f.cause == throttled {
		wait *= 4 // limits are counted by the minute
	}
	wait = min(wait, 30*time.Second)
	return wait + rand.N(wait/4+1)
}

// pause waits so long, and then until the server's Retry-After has passed.
func (k *call) pause(wait time.Duration) error {
	for ; k.going.Err() == nil; wait = 0 {
		k.Client.mu.Lock()
		wait = max(wait, time.Until(k.notBefore))
		k.Client.mu.Unlock()
		if wait <= 0 {
			return nil
		}
		select {
		case <-time.After(wait):
		case <-k.going.Done():
		}
	}
	return context.Cause(k.going)
}
