package serve

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

// rollouts is a request to /get_reward: OpenRLHF's lists, or slime's one sample.
type rollouts struct {
	Query, Prompts []string

	Prompt   json.RawMessage // text or messages
	Response *string
}

// getReward answers a trainer, which can use nothing but a number for each text.
func (s *Server) getReward(w http.ResponseWriter, r *http.Request, body []byte) error {
	c, err := s.newCall(r, rewardParameters)
	if err != nil {
		return err
	}
	if err := c.scorer.CheckReward(c.audienceColumn); err != nil {
		return err
	}
	var request rollouts
	var batches []*data.TextBatch
	err = s.work(r.Context(), len(body), func() (err error) {
		if json.Unmarshal(body, &request) != nil || (request.Query == nil) == (request.Response == nil) {
			return fault.Badf(`send {"query": [TEXT, ...], "prompts": [TEXT, ...]} as JSON, where a query is a prompt and its response, or {"prompt": TEXT, "response": TEXT}`)
		}
		batches, err = c.readRollouts(request)
		return err
	})
	if err != nil {
		return err
	}
	if request.Response == nil {
		c.fitOpenRLHF()
	}
	var rewards []byte
	err = c.scoreTexts(r.Context(), batches, func(b *scoring.Scored) error {
		c.finish(b)
		for _, earned := range b.Rewards {
			reward := earned.Value
			if math.IsNaN(reward) {
				reward = c.final(c.scorer.Floor())
			}
			rewards = table.AppendNumber(append(rewards, ','), reward, 64)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.reportFloor()
	if rewards = rewards[min(1, len(rewards)):]; request.Response == nil {
		rewards = fmt.Appendf(nil, `{"rewards":[%s]}`, rewards)
	}
	addWarnings(w, c.warnings())
	return send(w, jsonType, append(rewards, '\n'))
}

func (c *call) readRollouts(request rollouts) (batches []*data.TextBatch, err error) {
	switch n := len(request.Query); {
	case len(request.Prompts) != 0 && len(request.Prompts) != n:
		return nil, fault.Badf("there are %d queries and %d prompts; send a prompt for each, or none", n, len(request.Prompts))
	case c.config.Embedder == nil && (n > 0 || request.Response != nil):
		return nil, errNoEmbedder
	}
	if err := c.checkItems(len(request.Query)); err != nil {
		return nil, err
	}
	texts, err := request.undo(c.config.Policy)
	if err != nil {
		return nil, err
	}
	rows := make([]data.TextRow, len(texts))
	for i, u := range texts {
		rows[i] = data.TextRow{Place: fmt.Sprintf("the request, query %d", i+1), ID: data.IntID(int64(i)), Exchanges: []chat.Exchange{u.Exchange}}
		// Not a bad row: under another template every row would be one, and get the floor.
		if u.Misfit && c.config.Policy.Template != nil {
			return nil, fault.Badf("%s: the prompt does not end by opening the assistant's turn, as --chat-template has it; name the policy's own template", rows[i].Place)
		}
		if u.Unanswered { // its reasoning has lost its markers, and would pass for an answer
			rows[i].Exchanges[0].Response = ""
		}
		c.doubtText(u)
	}
	for some := range slices.Chunk(rows, 1024) {
		batches = append(batches, &data.TextBatch{Rows: some})
	}
	return batches, nil
}

func (r rollouts) undo(policy chat.Policy) (texts []chat.Undone, err error) {
	prompts := make([]string, len(r.Query))
	copy(prompts, r.Prompts)
	for i, query := range r.Query {
		texts = append(texts, policy.Undo(query, prompts[i]))
	}
	if r.Response == nil {
		return texts, nil
	}
	var prompt string
	if json.Unmarshal(r.Prompt, &prompt) == nil {
		return []chat.Undone{policy.UndoApart(prompt, *r.Response)}, nil
	}
	var messages []chat.Message
	if json.Unmarshal(r.Prompt, &messages) != nil || slices.ContainsFunc(messages, func(m chat.Message) bool { return m.Role == "" }) {
		return nil, fault.Badf(`"prompt" must be text, or a list of messages whose "role" and "content" are text`)
	}
	for i := range messages {
		messages[i].Role = chat.Role(messages[i].Role)
	}
	return []chat.Undone{policy.UndoMessages(messages, *r.Response)}, nil
}

// doubtText names each way in which a text may be unlike those that people rated.
func (c *call) doubtText(u chat.Undone) {
	const fix = "give --chat-template the policy's, by name or spelled out"
	policy := c.config.Policy
	if u.Unknown {
		c.doubt("template", "no chat template was recognised, so the prompt is embedded as it came: "+fix+", or none")
	}
	if u.Misfit || u.Prefill != "" {
		c.doubt("turn", "a prompt does not end where the assistant's turn opens, so its template may be misread: "+fix)
	}
	if u.Marker != "" {
		c.metrics.marked.Inc()
		c.doubt("marker", fmt.Sprintf("a text holds %q, which looks like a special token that no rater saw: unless the policy made it up, %s", u.Marker, fix))
	}
	if u.System && !policy.StripSystem {
		c.doubt("system", "a system message, perhaps the template's own, is embedded with the prompt: give --strip system if the rated prompts had none")
	}
	if u.Reasoning && !policy.StripReasoning {
		c.doubt("reasoning", "the policy's reasoning is scored with its answer: give --strip reasoning if people rated answers alone")
	}
}

// doubt warns the client, unless the text is empty. Trainers show no headers, so
// the first of each kind goes to the log too.
func (c *call) doubt(kind, text string) {
	if text == "" || c.doubts[kind] != "" {
		return
	}
	if c.doubts == nil {
		c.doubts = map[string]string{}
	}
	c.doubts[kind] = text
	if _, logged := c.logged.LoadOrStore(kind, true); !logged {
		c.config.Log(text + " (logged once)")
	}
}

func (c *call) warnings() []string {
	return append(c.scorer.Warnings(), slices.Sorted(maps.Values(c.doubts))...)
}
