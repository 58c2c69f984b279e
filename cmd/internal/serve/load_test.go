package serve

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"pluralrm/cmd/internal/embed/testdata/embedtest"
)

const someText = `{"query":["abc"]}`

// listen serves on loopback. Stop begins the drain, and wait returns its end.
func listen(t *testing.T, s *Server) (url string, stop func(), wait func() error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- s.Serve(ctx, listener) }()
	return "http://" + listener.Addr().String(), stop, func() error { return <-ended }
}

// post returns the status, any Retry-After and the body.
func post(url, body string) string {
	response, err := http.Post(url, jsonType, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Retry-After"), must(io.ReadAll(response.Body)))
}

// held starts n requests that wait at the embedding server until release.
func held(t *testing.T, n int, body string, adjust func(*Config)) (url string, stop, release func(), wait func() error) {
	arrived, gate := make(chan bool, n), make(chan struct{})
	s, _ := newServer(t, adjust, func(*embedtest.Exchange) { arrived <- true; <-gate })
	url, stop, wait = listen(t, s)
	var requests sync.WaitGroup
	for range n {
		requests.Go(func() {
			if got := post(url+"/get_reward", body); got != "200  {\"rewards\":[4.0]}\n" {
				t.Errorf("a request that was under way got %s", got)
			}
		})
		<-arrived
	}
	return url, stop, func() { close(gate); requests.Wait() }, wait
}

func TestOverloadGets429AndPasses(t *testing.T) {
	large := strings.Repeat(" ", 1<<20-len(three)) + three
	for name, c := range map[string]struct {
		n      int
		body   string
		adjust func(*Config)
	}{
		"requests": {2, someText, func(c *Config) { c.MaxRequests = 2 }},
		"bytes":    {heldBodies, someText + strings.Repeat(" ", 1<<20-100), nil},
	} {
		url, _, release, _ := held(t, c.n, c.body, c.adjust)
		if got := post(url+"/v1/score", large); !strings.HasPrefix(got, "429 1 ") {
			t.Errorf("%s: at the limit: %s", name, got)
		}
		release()
		if got := post(url+"/v1/score", large); !strings.HasPrefix(got, "200 ") {
			t.Errorf("%s: afterwards: %s", name, got)
		}
	}
}

func TestADrainFinishesWhatIsUnderWay(t *testing.T) {
	url, stop, release, wait := held(t, 3, someText, nil)
	stop()
	for strings.HasPrefix(post(url+"/v1/score", three), "200 ") { // until the server takes no more
	}
	release()
	if err := wait(); err != nil {
		t.Error(err)
	}
}

func TestTimeouts(t *testing.T) {
	gate := make(chan struct{})
	defer close(gate)
	s, _ := newServer(t, func(c *Config) { c.Timeout = 50 * time.Millisecond }, func(*embedtest.Exchange) { <-gate })
	if w := ask(s, "POST /get_reward", someText); w.Code != http.StatusGatewayTimeout {
		t.Errorf("a silent embedding server: %d %s", w.Code, w.Body)
	}
	url, _, _ := listen(t, s)
	conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	defer conn.Close()
	fmt.Fprint(conn, "POST /v1/score HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
	// On a busy machine the time may end before the headers are read.
	if got, _ := io.ReadAll(conn); len(got) > 0 && !strings.HasPrefix(string(got), "HTTP/1.1 408 ") {
		t.Errorf("a silent client: %s", got)
	}
}

func TestClientsGetTheirOwnAnswers(t *testing.T) {
	s, _ := newServer(t, nil, nil)
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for range 10 {
				for _, item := range []string{fmt.Sprintf(`{"embedding":[%d,0]}`, client+2), fmt.Sprintf(`{"response":"%s"}`, strings.Repeat("x", client+1))} {
					if w := ask(s, "POST /v1/score", `{"items":[`+item+`]}`); !strings.Contains(w.Body.String(), fmt.Sprintf(`"reward":%d.0,`, client+2)) {
						t.Errorf("%s got %s", item, w.Body)
					}
				}
			}
		})
	}
	clients.Wait()
}
