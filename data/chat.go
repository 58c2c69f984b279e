package data

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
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
		for _, call := range toolCalls(item) {
			if text != "" {
				text += "\n"
			}
			text += callText(call)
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
		switch kind := memberOf(part, "type").S; {
		case kind == "tool_use":
			parts[i], ok = callText(part), true
		case kind == "tool_result":
			parts[i], ok = contentOf(memberOf(part, "content"))
		case part.Kind == cell.Record:
			part = memberOf(part, "text")
			fallthrough
		default:
			parts[i], ok = part.S, part.Kind == cell.Text
		}
		if !ok {
			return "", false
		}
	}
	return strings.Join(parts, "\n"), true
}

// toolCalls returns a message's tool_calls, or the older function_call.
func toolCalls(message cell.Value) []cell.Value {
	switch calls := decoded(memberOf(message, "tool_calls", "function_call")); {
	case calls.Absent():
		return nil
	case calls.Kind == cell.List:
		return calls.Items
	default:
		return []cell.Value{calls}
	}
}

// callText writes a call of a tool as name(key=value, ...).
func callText(call cell.Value) string {
	if function := memberOf(call, "function"); function.Kind == cell.Record {
		call = function
	}
	name := memberOf(call, "name")
	if name.Absent() {
		return argumentText(call)
	}
	arguments := decoded(memberOf(call, "arguments", "input"))
	text := argumentText(arguments)
	if isChat(arguments) { // a list or a record, whose brackets the call's replace
		text = text[1 : len(text)-1]
	}
	return name.String() + "(" + text + ")"
}

// argumentText sorts keys and leaves nulls out, since Arrow gives every record
// the keys of all, in an order of its own.
func argumentText(v cell.Value) string {
	switch v.Kind {
	case cell.List:
		return "[" + strings.Join(seq.Map(v.Items, argumentText), ", ") + "]"
	case cell.Record:
		members := slices.DeleteFunc(slices.Clone(v.Items), func(m cell.Value) bool { return m.Kind == cell.Null })
		if len(members) == 0 {
			return "[]" // as {} is parsed
		}
		slices.SortStableFunc(members, func(a, b cell.Value) int { return strings.Compare(a.Name, b.Name) })
		return "{" + strings.Join(seq.Map(members, func(m cell.Value) string { return m.Name + "=" + argumentText(m) }), ", ") + "}"
	}
	return v.String()
}

// decoded reads a list or a record that is spelled in JSON, as OpenAI's arguments are.
func decoded(v cell.Value) cell.Value {
	if v.Kind == cell.Text && cell.Bracketed(v.S) && json.Valid([]byte(v.S)) {
		return cell.Parse(v.S)
	}
	return v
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
	before, err := f.promptTurns(prompts, false, row)
	if err != nil {
		return chat.Exchange{}, err
	}
	turns, err := f.turns(before, responses, spelled, row)
	x, _ := chat.Split(turns)
	return x, err
}

// promptTurns reads a prompt as messages. Text is the user's one message.
func (f *file) promptTurns(prompts field, spelled bool, row int) ([]chat.Message, error) {
	if len(prompts) == 1 {
		if v := parsed(f.value(prompts[0], row), spelled); isChat(v) {
			turns, err := messagesOf(v)
			if err != nil {
				return nil, f.bad(row, prompts, err)
			}
			return turns, nil
		}
	}
	prompt, err := f.text(prompts, row)
	if prompt == "" {
		return nil, err
	}
	return []chat.Message{{Role: chat.User, Content: prompt}}, nil
}

// turns returns a row's conversation, in which the assistant's last message is the response.
func (f *file) turns(before []chat.Message, responses field, spelled bool, row int) ([]chat.Message, error) {
	v := f.value(responses[0], row)
	if x, ok := chat.Transcripts(v.S); ok && spelled {
		return turnsOf(x[0]), nil
	}
	if !spelled && (len(responses) > 1 || !isChat(v)) {
		response, err := f.text(responses, row)
		return append(slices.Clip(before), chat.Message{Role: chat.Assistant, Content: response}), err
	}
	after, err := messagesOf(parsed(v, spelled))
	if err != nil {
		return nil, f.bad(row, responses, err)
	}
	if len(after) > 0 && after[0].Role == chat.Assistant { // a completion, not the whole conversation
		after = slices.Concat(before, after)
	}
	if !slices.ContainsFunc(after, func(m chat.Message) bool { return m.Role == chat.Assistant }) {
		return nil, f.bad(row, responses, errors.New("no message is the assistant's, so there is no response"))
	}
	return after, nil
}

func turnsOf(x chat.Exchange) []chat.Message {
	return []chat.Message{{Role: chat.User, Content: x.Prompt}, {Role: chat.Assistant, Content: x.Response}}
}

// parsed reads the list that a cell spells in text, if its column holds such lists.
func parsed(v cell.Value, spelled bool) cell.Value {
	if spelled && v.Kind == cell.Text && cell.Bracketed(v.S) {
		return cell.Parse(v.S)
	}
	return v
}
