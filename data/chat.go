package data

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/base/chat"
)

// messagesOf reads a list of {"role", "content"}, or of ShareGPT's {"from", "value"}.
func messagesOf(v cell.Value) ([]chat.Message, error) {
	switch v.Kind {
	case cell.Invalid:
		return nil, errors.New(v.S)
	case cell.Record:
		v.Items = []cell.Value{v}
	case cell.List:
	default:
		return nil, fmt.Errorf("%s is not a list of chat messages", cell.Quote(v.String()))
	}
	messages := make([]chat.Message, len(v.Items))
	for i, item := range v.Items {
		role, content := memberOf(item, "role", "from"), memberOf(item, "content", "value")
		if role.Absent() {
			return nil, fmt.Errorf(`message %d has no role; write each as {"role": "user", "content": "..."}`, i+1)
		}
		text, ok := contentOf(content)
		if !ok {
			return nil, fmt.Errorf("message %d holds something other than text, which cannot be embedded", i+1)
		}
		messages[i] = chat.Message{Role: chat.Role(role.String()), Content: text}
	}
	return messages, nil
}

// contentOf reads text, or a list of parts such as {"type": "text", "text": "..."}.
func contentOf(v cell.Value) (text string, ok bool) {
	if v.Kind != cell.List {
		return v.String(), v.Kind != cell.Record && v.Kind != cell.Invalid
	}
	parts := make([]string, len(v.Items))
	for i, part := range v.Items {
		if part.Kind == cell.Record {
			part = memberOf(part, "text")
		}
		if parts[i] = part.S; part.Kind != cell.Text {
			return "", false
		}
	}
	return strings.Join(parts, "\n"), true
}

// memberOf returns a record's value under any of the names, or null.
func memberOf(record cell.Value, names ...string) cell.Value {
	for _, item := range record.Items {
		if slices.Contains(names, item.Name) && item.Kind != cell.Null {
			return item
		}
	}
	return cell.Value{}
}

func isChat(v cell.Value) bool { return v.Kind == cell.List || v.Kind == cell.Record }

// exchange reads a row's prompt and one response, of which each may be text or
// chat messages. Text is never taken for messages, whatever it spells, unless
// spelled says that the column holds nothing else.
func (f *file) exchange(prompts, responses field, spelled bool, row int) (chat.Exchange, error) {
	var before []chat.Message
	var err error
	if len(prompts) == 1 && isChat(f.value(prompts[0], row)) {
		if before, err = messagesOf(f.value(prompts[0], row)); err != nil {
			return chat.Exchange{}, f.bad(row, prompts, err)
		}
	} else if prompt, err := f.text(prompts, row); err != nil {
		return chat.Exchange{}, err
	} else if prompt != "" {
		before = []chat.Message{{Role: chat.User, Content: prompt}}
	}

	v := f.value(responses[0], row)
	if x, ok := chat.Transcripts(v.S); ok && spelled {
		return x[0], nil
	}
	if spelled && v.Kind == cell.Text && cell.Bracketed(v.S) {
		v = cell.Parse(v.S)
	}
	if !spelled && (len(responses) > 1 || !isChat(v)) {
		response, err := f.text(responses, row)
		return chat.Exchange{Prompt: chat.Render(before), Response: response}, err
	}
	after, err := messagesOf(v)
	if err != nil {
		return chat.Exchange{}, f.bad(row, responses, err)
	}
	if len(after) > 0 && after[0].Role == chat.Assistant { // a completion, not the whole conversation
		after = append(before, after...)
	}
	exchange, ok := chat.Split(after)
	if !ok {
		return exchange, f.bad(row, responses, errors.New("no message is the assistant's, so there is no response"))
	}
	return exchange, nil
}
