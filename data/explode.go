package data

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// isWithin reports whether a path is that of a list, or leads on from it.
func isWithin(path, list string) bool {
	rest, ok := strings.CutPrefix(cell.Fold(path), cell.Fold(list))
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// findExploded adds the steps of Options.Explode: first for the lists that lie
// within no other, side by side, and then for those within them.
func (f *file) findExploded() {
	paths := slices.DeleteFunc(slices.Clone(f.in.Explode), func(path string) bool { return f.single(path) == nil })
	if len(paths) == 0 {
		return // they may be another file's
	}
	depth := func(path string) int { return seq.Count(paths, func(list string) bool { return isWithin(path, list) }) }
	deepest := func(columns field) int { return slices.Max(append(seq.Map(f.names(columns), depth), -1)) }
	itemDepth := deepest(slices.Concat(f.find(colResponse), f.find(colEmbedding), f.find(colChosen)))
	idDepth := deepest(f.find(colID))
	for level := range len(paths) + 1 {
		var lists []ref
		for _, path := range paths {
			if depth(path) == level {
				lists, f.in.used["--explode "+path] = append(lists, f.refs(f.single(path))...), true
			}
		}
		for _, list := range lists {
			if f.changed[list.column] = true; strings.Contains(list.path, "[") || list.column < 0 {
				f.fail(fault.Badf("--explode %s: write each list without [], as in --explode turns,turns.ratings", list.name))
			}
		}
		if lists != nil {
			f.steps = append(f.steps, func(p piece) ([]piece, error) { return f.explode(p, lists) })
		}
		if level == itemDepth && idDepth < level {
			f.nameItems(false)
		}
	}
}

// explode returns a piece for each element of parallel lists, in which their paths lead to that element.
func (f *file) explode(p piece, lists []ref) (all []piece, err error) {
	whole := map[int]cell.Value{}
	for k, list := range lists {
		whole[list.column] = f.at(p, ref{column: list.column})
		v, _ := follow(whole[list.column], list.path)
		// A record of lists is how datasets stores a list of records.
		if v = opened(v); !v.Absent() && v.Kind != cell.List && (v.Kind != cell.Record || slices.ContainsFunc(v.Items, func(m cell.Value) bool { return m.Kind != cell.List })) {
			return nil, fmt.Errorf("--explode %s: %s is no list", list.name, cell.Quote(v.String()))
		}
		elements := elementsOf(v)
		if k == 0 {
			all = slices.Repeat([]piece{p}, len(elements))
		} else if len(elements) != len(all) {
			return nil, fmt.Errorf("--explode: %s has %s, but %s has %d; lists that are named together must be parallel", lists[0].name, count(len(all), "element"), list.name, len(elements))
		}
		for i, element := range elements {
			around := whole[list.column]
			if slices.ContainsFunc(lists[:k], func(earlier ref) bool { return earlier.column == list.column }) {
				around = all[i].cells[list.column]
			}
			all[i] = all[i].with(list.column, replaced(around, list.path, element))
			all[i].place = i + 1
		}
	}
	return all, nil
}

// nameItems adds a step that makes each piece an item, whose id is its row's and its
// place, or else its number. Where nothing else names a prompt, the row's id does; if
// the row is known to hold one prompt's responses, so does its number.
func (f *file) nameItems(onePrompt bool) {
	ids := f.refs(f.find(colID))
	promptID, named := -1, f.find(colPromptID) != nil || f.find(colPrompt) != nil
	if prompts := f.refs(f.mappedTo(colPromptID)); !named && (len(ids) > 0 || onePrompt) || len(ids) > 0 && slices.Equal(prompts, ids) {
		promptID = f.fill(colPromptID)
	}
	id := f.fill(colID)
	f.steps = append(f.steps, func(p piece) ([]piece, error) {
		key, name := f.key(p, ids), cell.Value{Kind: cell.Int, N: f.in.items}
		if f.in.items++; key != "" {
			name = cell.TextValue(fmt.Sprint(key, "/", p.place))
		} else if len(ids) > 0 {
			name = cell.Value{}
		}
		if promptID >= 0 {
			p = p.with(promptID, cell.TextValue(cmp.Or(key, fmt.Sprint("r", f.in.rankings))))
		}
		return []piece{p.with(id, name)}, nil
	})
}
