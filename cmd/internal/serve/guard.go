package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

const (
	jsonType  = "application/json"
	arrowType = "application/vnd.apache.arrow.stream"
)

// A handler writes an answer, or else returns an error.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	handle       handler
}

// A refusal is an error with its own status. Of the rest, bad input is a 400.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// statusGone is nginx's status for a client that left. Only the metrics see it.
const statusGone = 499

func send(w http.ResponseWriter, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // a client that has left needs no error
	return nil
}

// guard checks who asks, and turns every way that a route can fail into JSON.
func (s *Server) guard(to route) http.Handler {
	var browsers http.CrossOriginProtection // any web page could else spend the embedding key
	check := func(w http.ResponseWriter, r *http.Request) (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("internal error: %v", p)
			}
		}()
		switch {
		case to.path != healthPath && !s.authorised(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "send the server's token, as Authorization: Bearer TOKEN")
		case browsers.Check(r) != nil:
			return refuse(http.StatusForbidden, "requests from other sites' pages are not answered")
		case to.method != "" && r.Method != to.method && (r.Method != http.MethodHead || to.method != http.MethodGet):
			w.Header().Set("Allow", to.method)
			return refuse(http.StatusMethodNotAllowed, "%s takes %s", to.path, to.method)
		}
		return to.handle(w, r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := check(w, r); err != nil {
			s.fail(w, r, err)
		}
	})
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	if refused, ok := errors.AsType[refusal](err); ok {
		status = refused.status
	} else if fault.IsBad(err) {
		status = http.StatusBadRequest
	}
	if status >= http.StatusInternalServerError {
		s.config.Log(fmt.Sprintf("%s answered %d: %v", r.Pattern, status, err))
	}
	// A client that is still sending would see a broken pipe, not the reason.
	if r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, max(4*s.config.MaxBody, 128<<20))
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_, _ = w.Write(append(table.AppendString([]byte(`{"error":`), err.Error()), "}\n"...))
}

// authorised takes the token as a password too, since OpenRLHF can be given
// nothing but a URL.
func (s *Server) authorised(r *http.Request) bool {
	_, token, basic := r.BasicAuth()
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(bearer)
	}
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.config.Token))
	return s.config.Token == "" || subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

// heldBodies is how many bodies of the largest size may be in memory at once.
const heldBodies = 16

// load counts the requests under way and the bytes of their bodies.
type load struct {
	requests, bytes         atomic.Int64
	mostRequests, mostBytes int64
}

// spareBodies recycles bodies by their power of two, so that a small request
// never holds a large one's memory.
var spareBodies [bits.UintSize + 1]sync.Pool

// admit reads a request's body, if there is room for it, and starts its clock.
func (s *Server) admit(answer func(http.ResponseWriter, *http.Request, []byte) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), s.config.Timeout)
		defer cancel()
		var held int64
		defer func() {
			s.load.requests.Add(-1)
			s.load.bytes.Add(-held)
		}()
		tooMany := s.load.requests.Add(1) > s.load.mostRequests
		body, err := s.readBody(r, func(bytes int64) error {
			if held += bytes; s.load.bytes.Add(bytes) > s.load.mostBytes || tooMany {
				w.Header().Set("Retry-After", "1")
				return refuse(http.StatusTooManyRequests, "the server is at its limit; try again in a second")
			}
			return nil
		})
		if err != nil {
			return err
		}
		switch err = answer(w, r.WithContext(ctx), body); {
		case err == nil: // after an error it may still be being read
			spareBodies[bits.Len(uint(len(body)))].Put(&body)
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return refuse(http.StatusGatewayTimeout, "there was no answer within %s; send fewer items, or raise --timeout", s.config.Timeout)
		case ctx.Err() != nil:
			return refuse(statusGone, "the client has left")
		}
		return err
	}
}

// readBody asks reserve before it takes memory.
func (s *Server) readBody(r *http.Request, reserve func(bytes int64) error) (body []byte, err error) {
	most := s.config.MaxBody
	tooLarge := func() error {
		return refuse(http.StatusRequestEntityTooLarge, "the request has more than %d bytes; send fewer items, or raise --max-body", most)
	}
	if r.ContentLength > most {
		return nil, tooLarge()
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "a compressed body is not read; send it as it is")
	}
	step := r.ContentLength + 1 // the last byte shows the end
	if r.ContentLength < 0 {
		step = 64 << 10
	}
	for ; err == nil; step = int64(len(body)) {
		if int64(len(body)) > most {
			return nil, tooLarge()
		}
		step = min(step, most+1-int64(len(body)))
		if err := reserve(step); err != nil {
			return nil, err
		}
		if body == nil {
			if spare, ok := spareBodies[bits.Len(uint(step-1))].Get().(*[]byte); ok {
				body = (*spare)[:0]
			}
		}
		body = slices.Grow(body, int(step))
		for end := len(body) + int(step); len(body) < end && err == nil; {
			var n int
			n, err = r.Body.Read(body[len(body):end])
			body = body[:len(body)+n]
		}
	}
	switch {
	case int64(len(body)) > most:
		return nil, tooLarge()
	case errors.Is(err, io.EOF):
		return body, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "the request did not arrive within %s", s.config.Timeout)
	}
	return nil, fault.Badf("the request is cut short: %w", err)
}

// smallWork is a size in bytes that takes little memory even at --max-requests.
const smallWork = 64 << 10

// work runs do once a thread is free. Small work starts at once, so that it can share a pass.
func (s *Server) work(ctx context.Context, size int, do func() error) error {
	if size <= smallWork {
		return do()
	}
	select {
	case s.working <- struct{}{}:
		defer func() { <-s.working }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}
