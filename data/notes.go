package data

import (
	"cmp"
	"fmt"
	"strings"

	"pluralrm/data/internal/source"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// notef passes on a note, once.
func (in *input) notef(format string, args ...any) {
	in.say(in.Note, fmt.Sprintf(format, args...))
}

func (in *input) say(to func(string), text string) {
	if to == nil || in.noted[text] {
		return
	}
	if in.noted[text] = true; in.attribute != "" {
		text = in.attribute + ": " + text
	}
	to(text)
}

// noteCount notes what n things did, if there are any.
func (in *input) noteCount(n int, noun, rest string) {
	if n > 0 {
		in.notef("%s %s", count(n, noun), rest)
	}
}

// refusef refuses the input, once the rows at hand are read.
func (in *input) refusef(format string, args ...any) {
	in.refusal = cmp.Or(in.refusal, fault.Badf(format, args...))
}

// warnf passes on, once, a warning that other flags may have been meant.
func (in *input) warnf(format string, args ...any) {
	switch text := fmt.Sprintf(format, args...); {
	case in.Strict:
		in.refusef("%s (--strict makes this an error)", text)
	case in.Warn == nil:
		in.notef("%s", text)
	default:
		in.say(in.Warn, text)
	}
}

// count returns "1 item" or "2 items".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// listed quotes the first names of a list.
func listed(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, cell.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// describe names a list of files in a message.
func describe(paths []string) string {
	if len(paths) == 1 {
		return source.Name(paths[0])
	}
	return fmt.Sprintf("%s with %s", source.Name(paths[0]), count(len(paths)-1, "other file"))
}
