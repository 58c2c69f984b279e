package data

import (
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
	"pluralrm/internal/spelling"
)

// What data sets call the columns that a rater saw beside the response, folded.
var (
	conversationNames = seq.Map([]string{colMessages, colConversations, "conversation", "history", "chat_history", "context"}, cell.Fold)
	instructionNames  = seq.Map([]string{colPrompt, "instruction", "instructions", "question", "query", "input", "prompt_text", "user_prompt"}, cell.Fold)
	systemNames       = seq.Map([]string{colSystem, "system_prompt", "system_message", "tools"}, cell.Fold)
	callNames         = seq.Map([]string{"tool_calls", "function_call"}, cell.Fold)
)

// An unusedColumn may hold text that belongs to an item and is not embedded.
// It is named, not read: a head that was trained without it would misjudge
// rows that have it.
type unusedColumn struct {
	column int
	fix    string
	prompt bool // it looks like the prompt itself
}

func (l *textLayout) findUnused() []unusedColumn {
	var unused []unusedColumn
	spec := func(columns ...int) string { return strings.Join(l.names(columns), "+") }
	// The prompt's own column is looked at too, since a whole conversation displaces it.
	used := slices.Concat(l.system, slices.Concat(l.sides...), l.ids, l.promptIDs)
	for c, name := range l.storedColumns() {
		var fix string
		name = cell.Fold(name)
		prompt := slices.Contains(slices.Concat(conversationNames, instructionNames), name) || spelling.Slip(name, colPrompt)
		switch {
		case slices.Contains(used, c):
			continue
		case slices.Contains(callNames, name) && len(l.sides) == 1 && !l.messages:
			fix = "to add it to the response, give --column response=" + spec(append(slices.Clone(l.sides[0]), c)...)
		case !prompt && !slices.Contains(systemNames, name):
			continue
		case slices.Contains(systemNames, name) || l.messages || slices.Contains(l.prompts, c):
			fix = "if it is what the model was told first, give --column system=" + spec(append(slices.Clone(l.system), c)...)
		case l.prompts == nil:
			fix = "to read it as the prompt, give --column prompt=" + spec(c)
		case slices.Contains(conversationNames, name) && name != "context":
			fix = "to read it in place of the prompt, give --column prompt=" + spec(c)
		default:
			fix = "to add it to the prompt, give --column prompt=" + spec(append(slices.Clone(l.prompts), c)...)
		}
		unused = append(unused, unusedColumn{l.read(field{c})[0], fix, prompt})
	}
	return unused
}

// checkUnused names a column that says something in the current row that the
// embedded text does not. It refuses a row that this leaves without any prompt.
func (l *textLayout) checkUnused(r TextRow) {
	given, settled := l.in.Columns[colPrompt]
	for _, u := range l.unused {
		switch name := l.columns[u.column]; {
		case settled && given == "" || r.Err != nil || isEmbedded(l.value(u.column), r.Exchanges):
		case u.prompt && !settled && strings.TrimSpace(r.Exchanges[0].Prompt) == "":
			l.in.refusef("%s has no prompt, and the column %s is not embedded; %s; to embed the response alone, give --column prompt=", r.Place, cell.Quote(name), u.fix)
		default:
			l.in.warnf("%s: the column %s is not embedded; %s", l.Name, cell.Quote(name), u.fix)
		}
	}
}

// isEmbedded reports whether the exchanges hold all of a cell's text.
func isEmbedded(v cell.Value, exchanges []chat.Exchange) bool {
	holds := func(text string) bool {
		text = strings.TrimSpace(text)
		return slices.ContainsFunc(exchanges, func(x chat.Exchange) bool {
			return strings.Contains(x.Prompt, text) || strings.Contains(x.Response, text)
		})
	}
	if v.Absent() || holds(v.String()) {
		return true
	}
	turns, err := chat.Messages(parsed(v, true))
	return err == nil && !slices.ContainsFunc(turns, func(m chat.Message) bool { return !holds(m.Content) })
}
