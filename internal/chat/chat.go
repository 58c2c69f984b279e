// Package chat makes a prompt and a response of a conversation, in one way for
// training and for scoring.
package chat

import "strings"

// The roles that have a meaning here.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
)

// A Message is one turn.
type Message struct{ Role, Content string }

// An Exchange is the text of an item.
type Exchange struct{ Prompt, Response string }

// Turns returns the exchange as two messages.
func (x Exchange) Turns() []Message { return []Message{{User, x.Prompt}, {Assistant, x.Response}} }

// Role returns the usual name of a role that ShareGPT or Gemma names otherwise.
func Role(name string) string {
	switch name = strings.ToLower(name); name {
	case "human":
		return User
	case "gpt", "model":
		return Assistant
	}
	return name
}

// Render writes messages as "role: content" paragraphs. A lone message of the
// user is its bare content, so that it embeds as a plain prompt does.
func Render(messages []Message) string {
	if len(messages) == 1 && messages[0].Role == User {
		return messages[0].Content
	}
	paragraphs := make([]string, len(messages))
	for i, m := range messages {
		paragraphs[i] = m.Role + ": " + m.Content
	}
	return strings.Join(paragraphs, "\n\n")
}

// Split takes the assistant's last message for the response, and what precedes
// it for the prompt. It reports whether there is such a message.
func Split(messages []Message) (Exchange, bool) {
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Role == Assistant {
			return Exchange{Prompt: Render(messages[:i]), Response: messages[i].Content}, true
		}
	}
	return Exchange{}, false
}

// Transcripts cuts conversations written as "Human: ...\n\nAssistant: ..." after
// the last "Assistant:" that they share, since a response may hold that word
// too. It reports whether they all are such.
func Transcripts(texts ...string) ([]Exchange, bool) {
	const mark = "\nAssistant:"
	shared := texts[0]
	if start := strings.TrimSpace(shared); !strings.HasPrefix(start, "Human:") {
		return nil, false
	}
	for _, text := range texts[1:] {
		n := 0
		for n < min(len(shared), len(text)) && shared[n] == text[n] {
			n++
		}
		shared = shared[:n]
	}
	at := strings.LastIndex(shared, mark)
	if at < 0 {
		return nil, false
	}
	exchanges := make([]Exchange, len(texts))
	for i, text := range texts {
		exchanges[i] = Exchange{Prompt: strings.TrimSpace(text[:at+len(mark)]), Response: strings.TrimSpace(text[at+len(mark):])}
	}
	return exchanges, true
}
