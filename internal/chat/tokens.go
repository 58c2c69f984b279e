package chat

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Policy says how a trainer's text was made, and which parts of it the raters never saw.
// Its zero value finds the template, and keeps every word.
type Policy struct {
	Template                    *Template
	StripSystem, StripReasoning bool
}

// Undone is an exchange without its chat template, and what casts doubt on it.
type Undone struct {
	Exchange
	// Unknown says that no template was named or found, and Misfit that the prompt
	// does not end as the template's do, by opening the assistant's turn.
	Unknown, Misfit bool
	// Marker is the first thing left that looks like a special token.
	Marker string
	// Prefill is text with which the prompt began the response.
	Prefill string
	// System and Reasoning say that there was some, whether or not it was stripped.
	System, Reasoning bool
	// Unanswered says that there is no answer: the response is blank or only reasoning.
	Unanswered bool
}

var (
	pipeToken    = regexp.MustCompile(pipes)
	markerLike   = regexp.MustCompile(`<[|｜][^<>\s]{1,60}>|<[^<>\s]{1,60}[|｜]>|\[\|\w+\|\]|\[/?(?:INST|THINK|[A-Z]+_[A-Z_]+)\]|<SPECIAL_\d+>|<(?:start|begin|end)\w*_of_\w+>|</?(?:\w+:)?think(?::\w+)?>`)
	thoughts     = regexp.MustCompile(`^\s*(?:` + thoughtsBegin + `)`)
	openThoughts = regexp.MustCompile(`(?:` + thoughtsBegin + `)\s*$`)
	noThoughts   = regexp.MustCompile(`^\s*(?:` + thoughtsEnd + `)`)
	thoughtsCut  = regexp.MustCompile(thoughtsEnd)
	answerStart  = regexp.MustCompile(`^\s*(?:` + answerBegins + `)`)
)

// MarkerIn returns the first thing in a text that looks like a special token, or "".
func MarkerIn(text string) string { return markerLike.FindString(text) }

// Undo takes the prompt and then the response, decoded with their special tokens.
// The prompt may be empty.
//
// Wherever a prompt is given, all that follows it is the response, less its
// closing tokens: a policy cannot hide text by writing turns of its own.
func (p Policy) Undo(query, prompt string) Undone {
	response, found := after(query, prompt)
	if !found { // Qwen's tokenizer, for one, composes accents
		response, found = after(norm.NFC.String(query), norm.NFC.String(prompt))
	}
	if found {
		return p.UndoApart(prompt, response)
	}
	t := p.template(query)
	starts := t.answerStarts(query)
	if len(starts) == 0 {
		return p.UndoApart(prompt, query)
	}
	// The prompt, however it was changed, has as many of the assistant's turns. Any after those are the policy's.
	start := starts[len(starts)-1]
	if prompt != "" {
		start = starts[min(len(starts), max(1, len(t.answerStarts(prompt))))-1]
	}
	return p.UndoApart(query[:start], query[start:])
}

// answerStarts returns where each of the assistant's turns begins.
func (t *Template) answerStarts(text string) (starts []int) {
	for _, at := range t.turn.FindAllStringSubmatchIndex(text, -1) {
		// In some families the answer is a second turn, after one of thoughts.
		if t.roleAt(text, at) == Assistant && (starts == nil || !stillThinking(text[starts[len(starts)-1]:at[1]])) {
			starts = append(starts, at[1])
		}
	}
	return starts
}

// stillThinking reports whether a turn's thoughts last to the end of the text.
func stillThinking(turn string) bool {
	end := thoughtsCut.FindStringIndex(turn)
	return thoughts.MatchString(turn) && end != nil && end[1] == len(turn)
}

func (p Policy) template(text string) *Template {
	if p.Template != nil {
		return p.Template
	}
	if t := detect(text); t != nil {
		return t
	}
	return plain
}

// UndoApart is Undo for a response that comes without its prompt.
func (p Policy) UndoApart(prompt, response string) Undone {
	t := p.template(prompt)
	messages := t.turns(prompt)
	u := Undone{Unknown: t == plain && p.Template == nil}
	if last := len(messages) - 1; last > 0 && messages[last].Role == Assistant {
		opened := messages[last].Content
		thought, answer := split(opened)
		messages, response, u.Prefill = messages[:last], opened+response, strings.TrimSpace(t.markers.ReplaceAllString(thought+answer, ""))
	} else {
		u.Misfit = t != plain
	}
	return p.finish(u, t, messages, response)
}

// UndoMessages is UndoApart for a prompt that has been through no template.
func (p Policy) UndoMessages(prompt []Message, response string) Undone {
	t := p.Template
	if t == nil {
		t = plain
	}
	return p.finish(Undone{}, t, prompt, response)
}

func (p Policy) finish(u Undone, t *Template, messages []Message, response string) Undone {
	var kept []Message
	for _, m := range messages {
		if m.Role == Assistant {
			m.Content = p.spoken(split(m.Content))
		}
		m.Content = strings.TrimSpace(t.markers.ReplaceAllString(m.Content, ""))
		u.System = u.System || m.Role == System && m.Content != ""
		if m.Content != "" && (m.Role != System || !p.StripSystem) {
			kept = append(kept, m)
		}
	}
	thought, answer := split(t.closing.ReplaceAllString(response, ""))
	u.Prompt, u.Response = Render(kept), p.spoken(thought, answer)
	u.Reasoning, u.Unanswered = thought != "", answer == ""
	if u.Marker = MarkerIn(u.Prompt + " " + u.Response); u.Marker != "" {
		for i := range kept {
			kept[i].Content = strings.TrimSpace(pipeToken.ReplaceAllString(kept[i].Content, ""))
		}
		u.Prompt = Render(slices.DeleteFunc(kept, func(m Message) bool { return m.Content == "" }))
	}
	return u
}

// split takes an assistant's turn apart. Thoughts count only at its beginning, and
// only up to their first end.
func split(turn string) (thought, answer string) {
	if at := thoughts.FindStringIndex(turn); at != nil {
		turn = turn[at[1]:]
		end := thoughtsCut.FindStringIndex(turn)
		if end == nil {
			return strings.TrimSpace(turn), ""
		}
		thought, turn = turn[:end[0]], turn[end[1]:]
	} else {
		turn = noThoughts.ReplaceAllString(turn, "")
	}
	return strings.TrimSpace(thought), strings.TrimSpace(answerStart.ReplaceAllString(turn, ""))
}

func (p Policy) spoken(thought, answer string) string {
	if p.StripReasoning {
		return answer
	}
	return strings.TrimSpace(thought + "\n\n" + answer)
}

// turns cuts a prompt into messages, which keep their other markers. Text before
// the first turn is the system's, unless the prompt has lost the user's marker.
func (t *Template) turns(prompt string) []Message {
	messages, from := []Message{{Role: User}}, 0
	for i, at := range t.turn.FindAllStringSubmatchIndex(prompt, -1) {
		role, last := t.roleAt(prompt, at), &messages[len(messages)-1]
		if last.Role == Assistant && stillThinking(prompt[from:at[1]]) {
			continue
		}
		if last.Content, from = prompt[from:at[0]], at[1]; i == 0 && role != Assistant {
			last.Role = System
		}
		messages = append(messages, Message{Role: role})
	}
	messages[len(messages)-1].Content = prompt[from:]
	return messages
}

// Unanswered reports whether the response is blank, or is reasoning that never
// ends or has nothing after it. The prompt may have opened that reasoning.
func (x Exchange) Unanswered() bool {
	const longestOpening = 64
	opened := openThoughts.FindString(x.Prompt[max(0, len(x.Prompt)-longestOpening):])
	_, answer := split(opened + x.Response)
	return answer == ""
}
