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
	in             *input
	files          []string
	opened         int
	rows, admitted int // over all files
	first          *textLayout
	current        *textLayout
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
	for _, name := range []string{colCompletion, colConversations} {
		in.known[name] = true
	}
	t := &Texts{in: in}
	if t.files, err = in.files(paths...); err != nil {
		return nil, err
	}
	if err = t.openNext(); err == nil && in.Ratings == "" {
		err = in.checkSplit(t.first.file)
	}
	if err != nil {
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
	for {
		err := t.current.next(batchRows / 4)
		switch {
		case err == nil:
			b, err := t.current.batch(t.rows)
			if t.rows += t.current.chunk.Rows; err != nil || t.in.refusal != nil {
				return nil, cmp.Or(err, t.in.refusal)
			} else if t.admitted += len(b.Rows); len(b.Rows) > 0 {
				return b, nil
			}
		case !errors.Is(err, io.EOF):
			return nil, err
		case t.opened < len(t.files):
			if err := t.openNext(); err != nil {
				return nil, err
			}
		case t.admitted == 0:
			return nil, noRows(t.first.file, t.files)
		default:
			return nil, cmp.Or(t.in.conclude(), io.EOF)
		}
	}
}

// Close closes the files. Batches stay valid.
func (t *Texts) Close() {
	t.in.closeSurveys()
	if t.current != nil {
		t.current.Close()
	}
}

func (t *Texts) openNext() error {
	t.Close()
	f, opened, err := t.in.openData(t.files[t.opened:])
	if err != nil {
		return err
	}
	t.opened += opened
	t.current = findTexts(f)
	if t.first == nil {
		t.first = t.current
	}
	f.fail(t.in.sameConditions(t.first.file, f, true))
	// JSON Lines may have the same keys in another order.
	want, l := t.first.names(t.first.kept), t.current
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
	*file
	ids, promptIDs, prompts field
	system                  field
	unused                  []unusedColumn
	sides                   []field // the response, or the two of a pair
	messages                bool    // the one side is a whole conversation
	labels                  []field
	kept                    field
	standard                []standardColumn // nil until the first rows have shown them
	spelled                 map[int]string   // the standard names of kept columns whose lists are text
}

func findTexts(f *file) *textLayout {
	l := &textLayout{file: f, ids: f.findHere(colID), promptIDs: f.findHere(colPromptID), prompts: f.findHere(colPrompt)}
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
	for _, name := range f.in.Labels {
		if l.labels = append(l.labels, f.described(name)); f.described(name) == nil {
			f.lacks(name, "name one of them")
		}
	}
	l.kept = f.findKept()
	for _, name := range slices.Sorted(maps.Keys(f.in.Columns)) { // to be copied under their standard names
		if columns := f.mappedTo(name); len(columns) == 1 && columns[0] >= f.stored {
			f.read(columns)
		}
	}
	f.read(slices.Concat(l.ids, l.promptIDs, l.prompts, slices.Concat(l.sides...), slices.Concat(l.labels...)))
	return l
}

// batch reads the current chunk, which follows so many rows over all files.
func (l *textLayout) batch(before int) (*TextBatch, error) {
	b := &TextBatch{Rows: seq.Of(l.chunk.Rows, func(row int) TextRow { return l.row(row, before+row) })}
	admitted := seq.Of(l.chunk.Rows, l.admits)
	l.checkUnused(b.Rows, admitted)
	b.HasPrompts = l.promptIDs != nil || l.hasPromptText()
	b.Kept = l.keep(l.kept)
	var err error
	if l.standard == nil {
		l.standard, l.spelled = l.findStandard(), l.findSpelled(b.Kept)
	}
	for k, c := range l.kept {
		if part, ok := l.spelled[k]; ok {
			if b.Kept[k], err = l.lists(part, c); err != nil {
				return nil, err
			}
		}
	}
	for _, build := range l.standard {
		b.Standard = append(b.Standard, build(b))
	}
	if l.applies() != nil {
		b.pick(func(row int) bool { return admitted[row] })
	}
	return b, nil
}

// pick leaves only the rows that are admitted.
func (b *TextBatch) pick(admits func(row int) bool) {
	rows := seq.Where(len(b.Rows), admits)
	b.Rows = seq.Pick(b.Rows, rows)
	for _, columns := range [][]table.Column{b.Kept, b.Standard} {
		for k, all := range columns {
			columns[k] = all.Pick(rows)
		}
	}
}

func (l *textLayout) hasPromptText() bool {
	return l.prompts != nil || l.system != nil || l.messages || l.holdsChat(l.sides[0])
}

// holdsChat reports whether a field has chat messages in the current chunk.
func (l *textLayout) holdsChat(columns field) bool {
	for row := range l.chunk.Rows {
		if len(columns) != 1 {
			break
		}
		v := l.value(columns[0], row)
		if _, isTranscript := chat.Transcripts(v.S); isChat(v) || isTranscript && l.prompts == nil {
			return true
		}
	}
	return false
}

func (l *textLayout) row(row, number int) TextRow {
	r := TextRow{Place: l.position(row).String(), ID: IntID(int64(number)), Err: l.rowErr(row)}
	keep := func(err error) { r.Err = cmp.Or(r.Err, err) }
	var err error
	if l.ids != nil {
		r.ID, err = l.needID(l.ids, row)
		keep(err)
	}
	r.Exchanges, err = l.exchanges(row)
	keep(err)
	if r.PromptID, err = l.id(l.promptIDs, row); r.PromptID == (ID{}) {
		r.PromptID = defaultPromptID(r.Exchanges[0].Prompt, r.ID)
	}
	keep(err)
	for _, columns := range l.labels {
		label, err := l.text(columns, row)
		r.Labels = append(r.Labels, label)
		keep(err)
	}
	return r
}

// exchanges returns one for each side, also where there is an error.
func (l *textLayout) exchanges(row int) ([]chat.Exchange, error) {
	// A conversation that stands beside the response may be spelled in text, and may end with it.
	beside := len(l.prompts) == 1 && slices.Contains(conversationNames, cell.Fold(l.columns[l.prompts[0]]))
	before, failure := l.promptTurns(l.prompts, beside, row)
	sides := make([][]chat.Message, len(l.sides))
	for k, side := range l.sides {
		var err error
		sides[k], err = l.turns(before, side, l.messages, row)
		failure = cmp.Or(failure, err)
	}
	split := func(turns []chat.Message) chat.Exchange {
		x, _ := chat.Split(turns)
		return x
	}
	responses := seq.Map(sides, func(turns []chat.Message) string { return split(turns).Response })
	if last := len(before) - 1; beside && last >= 0 && before[last].Role == chat.Assistant && slices.Contains(responses, before[last].Content) {
		for k, side := range l.sides {
			sides[k], _ = l.turns(before[:last], side, l.messages, row) // it was read above
		}
	}
	if cut, ok := chat.Transcripts(responses...); ok && l.prompts == nil && split(sides[0]).Prompt == "" {
		sides = seq.Map(cut, turnsOf)
	}
	system, err := l.text(l.system, row)
	opening := chat.Message{Role: colSystem, Content: system}
	return seq.Map(sides, func(turns []chat.Message) chat.Exchange {
		if strings.TrimSpace(system) != "" && !slices.Contains(turns, opening) {
			turns = append([]chat.Message{opening}, turns...)
		}
		return split(turns)
	}), cmp.Or(failure, err)
}
