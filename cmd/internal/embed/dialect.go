package embed

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A dialect is the form of a route's requests and replies. TEI and Ollama can be
// told to refuse long text on their own routes alone: on OpenAI's they cut it.
type dialect int

const (
	openAI dialect = iota
	tei            // /embed
	ollama         // /api/embed
)

func dialectOf(path string) dialect {
	switch {
	case strings.HasSuffix(path, "/api/embed"):
		return ollama
	case strings.HasSuffix(path, "/embed"):
		return tei
	}
	return openAI
}

func (d dialect) request(config Config, texts []string) map[string]any {
	body := map[string]any{"model": config.Model, "input": texts}
	if d == tei {
		body = map[string]any{"inputs": texts, "normalize": !config.Raw}
	}
	if d != openAI {
		body["truncate"] = config.AllowTruncation
	}
	if config.Dimensions > 0 {
		body["dimensions"] = config.Dimensions
	}
	return body
}

// An answer is a reply of any dialect. Its entries are nil if it is none.
type answer struct {
	model   string
	entries []entry
	tokens  int
}

type entry struct {
	Index     *int
	Embedding json.RawMessage
}

func (d dialect) answer(header http.Header, reply []byte) answer {
	var body struct {
		Model      string
		Data       []entry
		Embeddings []json.RawMessage
		Count      int `json:"prompt_eval_count"`
		Usage      struct {
			PromptTokens int `json:"prompt_tokens"`
			TotalTokens  int `json:"total_tokens"`
		}
	}
	var into any = &body
	if d == tei {
		into = &body.Embeddings
		body.Count, _ = strconv.Atoi(header.Get("X-Compute-Tokens"))
	}
	if json.Unmarshal(reply, into) != nil {
		return answer{}
	}
	if d != openAI {
		for _, vector := range body.Embeddings {
			body.Data = append(body.Data, entry{Embedding: vector})
		}
	}
	return answer{body.Model, body.Data, max(cmp.Or(body.Usage.PromptTokens, body.Usage.TotalTokens, body.Count), 0)}
}

// authorisation returns the header for a key. A deployment on Azure wants its keys
// in one of its own, and takes only Entra's tokens, which are JWTs, as bearers.
func authorisation(u *url.URL, key string) (name, value string) {
	if strings.Contains(u.Path, "/openai/deployments/") && !strings.HasPrefix(key, "eyJ") {
		return "Api-Key", key
	}
	return "Authorization", "Bearer " + key
}
