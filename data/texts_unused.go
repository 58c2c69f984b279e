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
	mend   string
	prompt bool // it looks like the prompt itself
}

func (l *textLayout) findUnused() []unusedColumn {
	var unused []unusedColumn
	spec := func(columns ...int) string { return strings.Join(l.names(columns), "+") }
	// The prompt's own column is looked at too, since a whole conversation displaces it.
	used := slices.Concat(l.system, slices.Concat(l.sides...), l.ids, l.promptIDs)
	for c, name := range l.storedColumns() {
		var mend string
		name = cell.Fold(name)
		prompt := slices.Contains(slices.Concat(conversationNames, instructionNames), name) || spelling.Slip(name, colPrompt)
		switch {
		case slices.Contains(used, c):
			continue
		case slices.Contains(callNames, name) && len(l.sides) == 1 && !l.messages:
			mend = "to add it to the response, give --column response=" + spec(append(slices.Clone(l.sides[0]), c)...)
		case !prompt && !slices.Contains(systemNames, name):
			continue
		case slices.Contains(systemNames, name) || l.messages || slices.Contains(l.prompts, c):
			mend = "if it is what the model was told first, give --column system=" + spec(append(slices.Clone(l.system), c)...)
		case l.prompts == nil:
			mend = "to read it as the prompt, give --column prompt=" + spec(c)
		case slices.Contains(conversationNames, name) && name != "context":
			mend = "to read it in place of the prompt, give --column prompt=" + spec(c)
		default:
			mend = "to add it to the prompt, give --column prompt=" + spec(append(slices.Clone(l.prompts), c)...)
		}
		unused = append(unused, unusedColumn{l.read(field{c})[0], mend, prompt})
	}
	return unused
}

// checkUnused names a column at the first row where it says something that the
// embedded text does not. It refuses a row that this leaves without any prompt.
func (l *textLayout) checkUnused(rows []TextRow, admitted []bool) {
	_, settled := l.in.Columns[colPrompt]
	if l.in.Columns[colPrompt] == "" && settled {
		return
	}
	for _, u := range l.unused {
		for row, r := range rows {
			if r.Err != nil || !admitted[row] || l.isEmbedded(u.column, row, r.Exchanges) {
				continue
			}
			if name := cell.Quote(l.columns[u.column]); u.prompt && !settled && strings.TrimSpace(r.Exchanges[0].Prompt) == "" {
				l.in.refusef("%s has no prompt, and the column %s is not embedded; %s; to embed the response alone, give --column prompt=", r.Place, name, u.mend)
			} else {
				l.in.warnf("%s: the column %s is not embedded; %s", l.Name, name, u.mend)
			}
		}
	}
}

// isEmbedded reports whether the exchanges hold all of a cell's text.
func (l *textLayout) isEmbedded(column, row int, exchanges []chat.Exchange) bool {
	v := l.value(column, row)
	holds := func(text string) bool {
		text = strings.TrimSpace(text)
		return slices.ContainsFunc(exchanges, func(x chat.Exchange) bool {
			return strings.Contains(x.Prompt, text) || strings.Contains(x.Response, text)
		})
	}
	if v.Absent() || holds(v.String()) {
		return true
	}
	turns, err := messagesOf(parsed(v, true))
	return err == nil && !slices.ContainsFunc(turns, func(m chat.Message) bool { return !holds(m.Content) })
}
