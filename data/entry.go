package data

import (
	"cmp"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
)

// entry is one item of a batch, with what its row says about it.
type entry struct {
	Item
	position
	at      int // its row in the chunk
	labels  []string
	junk    string
	ratings []judgement
	rank    judgement
	ranking string      // the key of the ranking that it is part of, if any
	paired  bool        // it is the first item of a pair, or the second
	votes   []judgement // on the second
	repeat  bool        // a later row with the same id is the same item
	err     error

	// What tells whether it repeats another, also where its text is dropped.
	namesPrompt              bool // the row gave its prompt id
	promptText, responseText string
	textHash, vectorHash     uint64
}

// readEntry reads all of the current row but its embedding, given the rows before the chunk.
func (l *layout) readEntry(e *entry, before int) {
	e.position, e.at, e.repeat = l.position(l.row), l.row, l.long
	e.ID, e.PromptID = l.rowID(before), l.id(l.promptIDs)
	e.namesPrompt = e.PromptID != (ID{})
	l.excusing(e.namesPrompt, func() { e.Prompt = l.text(l.prompts) })
	l.excusing(true, func() { e.Response = l.text(l.responses) })
	if x, ok := chat.Transcripts(e.Response); ok && e.Prompt == "" && l.votes != nil {
		e.Prompt, e.Response, l.splits = x[0].Prompt, x[0].Response, true
	}
	if !e.namesPrompt && l.promptIDs != nil {
		l.in.notef("%s: some rows have no %s; their prompt, or else their id, stands in", l.Name, l.columns[l.promptIDs[0]])
	}
	// A column that nobody asked for must not get a file refused, whatever it holds.
	if len(l.languages) == 1 && l.value(l.languages[0]).Kind == cell.Text {
		e.Language = strings.TrimSpace(l.value(l.languages[0]).S)
	}
	e.junk, e.labels = l.text(l.junk), seq.Map(l.labels, l.text)
	if l.ranks != nil && l.fault == nil {
		e.rank, e.ranking = l.ranks.read()
	}
	if l.ratings != nil && l.fault == nil {
		e.ratings = l.ratings.read(l.file)
	}
	if l.fault != nil {
		e.err = ofItem(l.fault, e.ID)
	}
}

// excusing reads text, and forgives its faults if it is needless and Options.NoText drops it.
func (l *layout) excusing(needless bool, read func()) {
	earlier := l.fault
	if read(); needless && l.in.NoText {
		l.fault = earlier
	}
}

// settle gives an entry its prompt id and its hashes, and drops text that is not wanted.
func (l *layout) settle(e *entry, rowID ID) {
	if l.votes != nil { // for a Set
		named := e.PromptID.Key()
		if e.paired {
			named = "" // a pair's rows may well be numbered as prompts
		}
		e.textHash, e.promptText, e.responseText = textHash(e.Prompt, named, e.Response), e.Prompt, e.Response
	}
	if !e.namesPrompt {
		e.PromptID = defaultPromptID(e.Prompt, rowID)
	}
	if l.in.NoText {
		e.Prompt, e.Response = "", ""
	}
}

// identity is what a long table's rows of one item share beside their embedding.
// A ranked response's id is its place, which may differ from person to person.
func (l *layout) identity(e *entry) ID {
	if l.ranked {
		return e.PromptID
	}
	return e.ID
}

// pair turns a row's entry into its chosen and its rejected item.
func (l *layout) pair(e entry) []entry {
	l.row, l.fault = e.at, e.err
	var sides [2]chat.Exchange
	if l.pairTexts[0] != nil && l.fault == nil {
		l.excusing(true, func() { sides = l.pairExchanges(e.Prompt) })
	}
	both := []entry{e, e}
	for k, side := range []string{colChosen, colRejected} {
		item := &both[k]
		item.ID, item.ratings, item.repeat, item.paired, item.err = TextID(e.ID.Key()+"/"+side), nil, true, true, l.fault
		if l.pairTexts[0] != nil {
			item.Prompt, item.Response = cmp.Or(e.Prompt, sides[0].Prompt), sides[k].Response
		}
		l.settle(item, e.ID)
	}
	if both[1].junk = ""; e.ratings != nil && l.in.locatesRatings() && l.in.Fallback == nil {
		l.in.refusef("%s: each row holds a pair of items, so its scores cannot be read; for votes, use --column winner=; for a score of each response, --column responses=A+B --column score=X+Y", l.Name)
	} else if e.ratings != nil {
		l.in.notef("%s: the scores are not read, since each row holds a pair of items", l.Name)
	}
	if l.votes != nil && l.fault == nil {
		both[1].votes = l.votes.read(both[0].ID, both[1].ID)
		both[1].err = l.fault
	}
	return both
}

// pairExchanges reads the two texts of a pair. Without a prompt of their own,
// they may be whole conversations that hold it.
func (l *layout) pairExchanges(prompt string) (sides [2]chat.Exchange) {
	for k, columns := range l.pairTexts {
		sides[k].Response = l.text(columns)
		if v := l.value(columns[0]); prompt == "" && len(columns) == 1 && v.Nested() {
			if turns, err := chat.Conversation(nil, v); err == nil {
				sides[k], _ = chat.Split(turns)
			}
		}
	}
	if x, ok := chat.Transcripts(sides[0].Response, sides[1].Response); ok && prompt == "" && sides[0].Prompt == "" {
		return [2]chat.Exchange(x)
	}
	return sides
}
