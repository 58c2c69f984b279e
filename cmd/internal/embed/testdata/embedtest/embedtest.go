// Package embedtest is a mock embedding server on loopback.
package embedtest

import (
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var testText = regexp.MustCompile(`^This is a test, number |^(the ){256}|Why tea\?|It is warm\.`)

// Dim is the length of the mock's vectors.
const Dim = 8

// Vector returns the mock's embedding of a text, which is not normalised.
func Vector(text string) []float32 {
	sum, vector := sha256.Sum256([]byte(text)), make([]float32, Dim)
	for i := range vector {
		vector[i] = 1 + float32(sum[i])/256
	}
	return vector
}

// An Entry is one embedding of a reply.
type Entry struct {
	Index     int `json:"index"`
	Embedding any `json:"embedding"`
}

// An Exchange is a request with its reply in the making.
type Exchange struct {
	http.ResponseWriter
	Request *http.Request
	// Number counts the requests from 1.
	Number int
	Model  string
	Input  []string
	// Data is sent, last entry first, unless it is nil.
	Data []Entry
}

// Fail answers with an error in OpenAI's form.
func (x *Exchange) Fail(status int, message string) {
	x.Data = nil
	x.WriteHeader(status)
	_ = json.NewEncoder(x).Encode(map[string]any{"error": map[string]string{"message": message}})
}

// Holds reports whether one of the texts holds a word.
func (x *Exchange) Holds(word string) bool {
	return slices.ContainsFunc(x.Input, func(text string) bool { return strings.Contains(text, word) })
}

// A Server counts a token for each word.
type Server struct {
	*httptest.Server
	mu       sync.Mutex
	requests int
	paid     []string
}

// New starts a server. Tamper, if not nil, may change each reply.
func New(tamper func(*Exchange)) *Server {
	s := &Server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Model string
			Input []string
		}
		if r.URL.Path != "/v1/embeddings" || json.NewDecoder(r.Body).Decode(&request) != nil {
			http.NotFound(w, r)
			return
		}
		x := &Exchange{ResponseWriter: w, Request: r, Model: request.Model, Input: request.Input}
		s.mu.Lock()
		s.requests++
		x.Number = s.requests
		s.mu.Unlock()
		for i, text := range x.Input {
			vector := Vector(text)
			if x.Model == "other" { // another model has other vectors
				vector[0], vector[1] = -vector[0], -vector[1]
			}
			x.Data = append(x.Data, Entry{i, vector})
		}
		if tamper != nil {
			tamper(x)
		}
		if x.Data == nil {
			return
		}
		s.mu.Lock()
		s.paid = append(s.paid, x.Input...)
		s.mu.Unlock()
		slices.Reverse(x.Data)
		usage := map[string]int{"prompt_tokens": len(strings.Fields(strings.Join(x.Input, " ")))}
		_ = json.NewEncoder(w).Encode(map[string]any{"model": x.Model, "data": x.Data, "usage": usage})
	}))
	return s
}

// Requests returns how many requests have come.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Paid returns the texts of the requests that were answered with a 200, sorted,
// without those by which the client tests a server.
func (s *Server) Paid() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(slices.Values(s.paid)), testText.MatchString)
}
