package data

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// Texts reads rows that are yet to be embedded, each row as it stands.
type Texts struct {
	data           *run
	first, current *textLayout
	admitted       int // rows
}

// A TextBatch is a run of rows from one file.
type TextBatch struct {
	Rows []TextRow
	// Kept holds the columns that [Options.Keep] named. Flat lists of scores,
	// annotators and groups have their type, also where the file spells them in text.
	Kept []table.Column
	// HasPrompts says that the rows tell which of them share a prompt.
	HasPrompts bool
	// Standard holds the standard columns that the file has under other names,
	// or within chat messages.
	Standard []table.Column
}

// A TextRow is the text of one row.
type TextRow struct {
	// Place names the file and the row.
	Place        string
	ID, PromptID ID
	// Exchanges holds one, or the chosen and then the rejected one of a pair.
	Exchanges []chat.Exchange
	// Labels is parallel to [Options.Labels].
	Labels []string
	// Err says why the row cannot be embedded.
	Err error
}

// OpenTexts starts to read the files that paths name; see [Files].
func OpenTexts(ctx context.Context, paths []string, opts Options) (*Texts, error) {
	opts.NoEmbeddings = true
	in, err := newInput(ctx, opts)
	if err != nil {
		return nil, err
	}
	in.known[colCompletion], in.known[colConversations] = true, true
	t := &Texts{}
	if t.data, err = in.openData(paths, false, t.prepare); err != nil {
		return nil, err
	}
	if err := t.data.open(); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Has reports whether the input has a column of this name, however it is spelled.
func (t *Texts) Has(name string) bool {
	return slices.ContainsFunc(t.first.columns, func(column string) bool { return cell.Fold(column) == cell.Fold(name) })
}

// Next returns the next batch, which is never empty, or io.EOF after the last.
func (t *Texts) Next() (*TextBatch, error) {
	for in := t.data.in; ; {
		switch err := t.data.next(batchRows / 4); {
		case errors.Is(err, io.EOF) && t.admitted == 0:
			return nil, t.data.noRows()
		case errors.Is(err, io.EOF):
			return nil, cmp.Or(in.conclude(), io.EOF)
		case err != nil:
			return nil, err
		}
		b, err := t.current.batch(t.data.before())
		if err := cmp.Or(err, in.refusal); err != nil {
			return nil, err
		} else if t.admitted += len(b.Rows); len(b.Rows) > 0 {
			return b, nil
		}
	}
}

// Close closes the files. Batches stay valid.
func (t *Texts) Close() { t.data.close() }

func (t *Texts) prepare(f *file) error {
	l := findTexts(f)
	t.current, t.first = l, cmp.Or(t.first, l)
	// JSON Lines may have the same keys in another order.
	want := t.first.names(t.first.kept)
	slices.SortStableFunc(l.kept, func(a, b int) int { return slices.Index(want, f.columns[a]) - slices.Index(want, f.columns[b]) })
	if got := f.names(l.kept); !slices.Equal(got, want) && l != t.first {
		f.fail(fault.Badf("%s has the columns %s, but %s has %s; files that are read together need the same columns", f.Name, listed(got), t.first.Name, listed(want)))
	}
	return f.err
}

const (
	// Other data sets' names for response and messages.
	colCompletion    = "completion"
	colConversations = "conversations"

	// colSystem is read only where Options.Columns names it, since a column of
	// this name as often says which system wrote the response.
	colSystem = "system"
)

// textLayout says which columns of a file hold its text.
type textLayout struct {
	keys
	system   field
	unused   []unusedColumn
	sides    []field          // the response, or the two of a pair
	messages bool             // the one side is a whole conversation
	standard []standardColumn // nil until the first rows have shown them
	spelled  map[int]string   // the standard names of kept columns whose lists are text
}

func findTexts(f *file) *textLayout {
	l := &textLayout{keys: keys{file: f, ids: f.findHere(colID), promptIDs: f.findHere(colPromptID), prompts: f.findHere(colPrompt)}}
	responses, messages := f.findHere(colResponse, colCompletion), f.findHere(colMessages, colConversations)
	chosen, rejected := f.findHere(colChosen), f.findHere(colRejected)
	switch {
	case f.mappedTo(colMessages) != nil:
		l.sides, l.messages = []field{messages}, true
	case chosen != nil && rejected != nil && (responses == nil || f.mappedTo(colChosen) != nil):
		l.sides = []field{chosen, rejected}
	case responses != nil:
		l.sides = []field{responses}
	case messages != nil:
		l.sides, l.messages = []field{messages}, true
	default:
		f.lacks(colResponse, "name the text to embed with --column response=NAME, or chat messages with --column messages=NAME")
	}
	if _, named := f.in.Columns[colSystem]; named {
		l.system = f.read(f.findHere(colSystem))
	}
	l.unused = l.findUnused()
	l.findLabels(true)
	for _, name := range slices.Sorted(maps.Keys(f.in.Columns)) { // to be copied under their standard names
		if columns := f.mappedTo(name); len(columns) == 1 && columns[0] >= f.stored {
			f.read(columns)
		}
	}
	f.read(slices.Concat(l.ids, l.promptIDs, l.prompts, slices.Concat(l.sides...)))
	return l
}

// batch reads the current chunk, which follows so many rows over all files.
func (l *textLayout) batch(before int) (b *TextBatch, err error) {
	b = &TextBatch{HasPrompts: l.promptIDs != nil || l.hasPromptText(), Kept: l.keep(l.kept)}
	var rows []int
	for row := range l.admitted {
		r := TextRow{Place: l.position(row).String(), ID: l.rowID(before), Exchanges: l.exchanges(), PromptID: l.id(l.promptIDs), Labels: seq.Map(l.labels, l.text)}
		if r.Err = l.fault; r.PromptID == (ID{}) {
			r.PromptID = defaultPromptID(r.Exchanges[0].Prompt, r.ID)
		}
		l.checkUnused(r)
		b.Rows, rows = append(b.Rows, r), append(rows, row)
	}
	if l.standard == nil {
		l.standard, l.spelled = l.findStandard(), l.findSpelled(b.Kept)
	}
	for k, c := range l.kept {
		if part, ok := l.spelled[k]; ok {
			if b.Kept[k], err = l.lists(part, c); err != nil {
				return nil, err
			}
		}
		b.Kept[k] = b.Kept[k].Pick(rows)
	}
	b.Standard = seq.Map(l.standard, func(build standardColumn) table.Column { return build(b, rows) })
	return b, nil
}

func (l *textLayout) hasPromptText() bool {
	return l.prompts != nil || l.system != nil || l.messages || l.holdsChat(l.sides[0])
}

// holdsChat reports whether a field has chat messages in the current chunk.
func (l *textLayout) holdsChat(columns field) bool {
	for row := 0; row < l.chunk.Rows && len(columns) == 1; row++ {
		v := l.valueAt(columns[0], row)
		if _, isTranscript := chat.Transcripts(v.S); v.Nested() || isTranscript && l.prompts == nil {
			return true
		}
	}
	return false
}

// exchanges returns one for each side, also where the row has a fault.
func (l *textLayout) exchanges() []chat.Exchange {
	// A conversation that stands beside the response may be spelled in text, and may end with it.
	beside := len(l.prompts) == 1 && slices.Contains(conversationNames, cell.Fold(l.columns[l.prompts[0]]))
	before := l.promptTurns(beside)
	sides := seq.Map(l.sides, func(side field) []chat.Message { return l.turns(before, side) })
	split := func(turns []chat.Message) chat.Exchange {
		x, _ := chat.Split(turns)
		return x
	}
	responses := seq.Map(sides, func(turns []chat.Message) string { return split(turns).Response })
	if last := len(before) - 1; beside && last >= 0 && before[last].Role == chat.Assistant && slices.Contains(responses, before[last].Content) {
		sides = seq.Map(l.sides, func(side field) []chat.Message { return l.turns(before[:last], side) })
	}
	if cut, ok := chat.Transcripts(responses...); ok && l.prompts == nil && split(sides[0]).Prompt == "" {
		sides = seq.Map(cut, chat.Exchange.Turns)
	}
	opening := chat.Message{Role: chat.System, Content: l.text(l.system)}
	return seq.Map(sides, func(turns []chat.Message) chat.Exchange {
		if strings.TrimSpace(opening.Content) != "" && !slices.Contains(turns, opening) {
			turns = append([]chat.Message{opening}, turns...)
		}
		return split(turns)
	})
}

// promptTurns reads the prompt as messages. Text is the user's one message, unless spelled says that it may spell some.
func (l *textLayout) promptTurns(spelled bool) []chat.Message {
	if len(l.prompts) == 1 {
		if v := parsed(l.value(l.prompts[0]), spelled); v.Nested() {
			turns, err := chat.Messages(v)
			l.check(l.prompts, err)
			return turns
		}
	}
	if prompt := l.text(l.prompts); prompt != "" {
		return []chat.Message{{Role: chat.User, Content: prompt}}
	}
	return nil
}

// turns returns the row's conversation, in which the assistant's last message is the
// response. Text is taken for messages only in a column that holds nothing else.
func (l *textLayout) turns(before []chat.Message, response field) []chat.Message {
	v := l.value(response[0])
	if x, ok := chat.Transcripts(v.S); ok && l.messages {
		return x[0].Turns()
	} else if !l.messages && (len(response) > 1 || !v.Nested()) {
		return append(slices.Clip(before), chat.Message{Role: chat.Assistant, Content: l.text(response)})
	}
	turns, err := chat.Conversation(before, parsed(v, l.messages))
	l.check(response, err)
	return turns
}

// parsed reads the list that a cell spells in text, if its column holds such lists.
func parsed(v cell.Value, spelled bool) cell.Value {
	if spelled && v.Kind == cell.Text && cell.Bracketed(v.S) {
		return cell.Parse(v.S)
	}
	return v
}
