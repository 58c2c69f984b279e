package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// Messages reads a list of {"role", "content"}, or of ShareGPT's {"from", "value"}.
func Messages(v cell.Value) ([]Message, error) {
	switch v.Kind {
	case cell.Invalid:
		return nil, errors.New(v.S)
	case cell.Record:
		v.Items = []cell.Value{v}
	case cell.List:
	default:
		return nil, fmt.Errorf("%s is not a list of chat messages", cell.Quote(v.String()))
	}
	messages := make([]Message, len(v.Items))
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
		messages[i] = Message{Role: Role(role.String()), Content: text}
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
	if arguments.Nested() { // a list or a record, whose brackets the call's replace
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

// Conversation reads messages that hold a response: a whole conversation, or the
// assistant's completion of the messages before.
func Conversation(before []Message, v cell.Value) ([]Message, error) {
	turns, err := Messages(v)
	if len(turns) > 0 && turns[0].Role == Assistant {
		turns = slices.Concat(before, turns)
	}
	if err == nil && !slices.ContainsFunc(turns, func(m Message) bool { return m.Role == Assistant }) {
		return nil, errors.New("no message is the assistant's, so there is no response")
	}
	return turns, err
}
