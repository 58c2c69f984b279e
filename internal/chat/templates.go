package chat

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A Template knows the markers that a family of chat templates puts around messages.
type Template struct {
	name string
	// turn matches what opens a turn. Its role is the name of the group that
	// matched, or the text of one that has no name.
	turn *regexp.Regexp
	// markers matches its other tokens, and closing a run of them at a text's end.
	markers, closing *regexp.Regexp
}

// fillers begin, end and pad the sequences of many tokenizers.
const fillers = `</?s>|<(?:bos|eos|pad)>|\[PAD\]|<\|(?:(?:begin|start|end)_?of_?text|pad|finetune_right_pad(?:_id)?)\|>|<｜(?:begin|end)▁of▁sentence｜>|<｜▁pad▁｜>`

// pipes is the usual shape of a special token.
const pipes = `<\|[\w.]+\|>|<｜[\w▁]+｜>`

func newTemplate(name, turn, markers string) *Template {
	markers = strings.TrimPrefix(markers+"|"+fillers, "|")
	return &Template{name, regexp.MustCompile(turn), regexp.MustCompile(markers), regexp.MustCompile(`(?:\s|` + markers + `|` + pipes + `)+$`)}
}

var plain = newTemplate("none", `$^x`, `<end_of_turn>`)

var templates = []*Template{
	newTemplate("chatml", `<\|im_start\|>(\w+)(?:<\|im_sep\|>|\s|$)`, `<\|im_end\|>`),
	newTemplate("llama", `<\|(?:start_header_id|header_start)\|>(\w+)<\|(?:end_header_id|header_end)\|>`, `<\|eo[tm](?:_id)?\|>`),
	newTemplate("mistral", `(?P<system>\[SYSTEM_PROMPT\]|(?:\[INST\]\s*)?<<SYS>>)|(?P<user>\[INST\]|<</SYS>>)|(?P<assistant>\[/INST\])`,
		`\[/SYSTEM_PROMPT\]|\[MODEL_SETTINGS\][^\[]*\[/MODEL_SETTINGS\]`),
	newTemplate("gemma", `(?:<start_of_turn>|<\|turn>)(\w+)`, `<end_of_turn>|<turn\|>`),
	newTemplate("phi", `<\|(system|user|assistant)\|>`, `<\|end\|>|\[gMASK\]|<sop>`),
	newTemplate("deepseek", `<｜(System|User|Assistant)｜>`, ``),
	newTemplate("harmony", `<\|start\|>(?:(system|developer|user)<\|message\|>|(assistant))`, `<\|(?:end|return|eot)\|>`),
	newTemplate("cohere", `<\|START_OF_TURN_TOKEN\|><\|(SYSTEM|USER|CHATBOT)_TOKEN\|>`, `<BOS_TOKEN>|<PAD>|<\|(?:END_OF_TURN_TOKEN|START_TEXT|END_TEXT|END_RESPONSE)\|>`),
	newTemplate("granite", `<\|start_of_role\|>(\w+)<\|end_of_role\|>`, ``),
	newTemplate("kimi", `<\|im_(?:system|user|assistant)\|>(\w+)<\|im_middle\|>`, `<\|im_end\|>|\[[BE]OS\]`),
	newTemplate("seed", `<seed:bos>(\w+)`, `<seed:(?:eos|pad)>`),
	newTemplate("minimax", `\]~b\](\w+)|<beginning_of_sentence>(\w+) \w+=\w+`, `\]~!b\[|\[e~\[|<begin_of_document>|<end_of_sentence>`),
	newTemplate("nemotron", `<SPECIAL_1[01]>(System|User|Assistant)`, `<SPECIAL_12>`),
	newTemplate("apertus", `<\|(system|developer|user|assistant)_start\|>`, `<\|(?:system|developer|user|assistant)_end\|>`),
	newTemplate("inkling", `<\|message_(system|user|model)\|>`, `<\|(?:content_text|end_message|content_model_end_sampling)\|>`),
	newTemplate("laguna", `(?:^|〈\|EOS\|〉|</(?:system|user|assistant)>\s*)<(system|user|assistant)>`, `〈\|EOS\|〉|</assistant>`),
	newTemplate("idefics", `(?:^(?:<\|\w+\|>|<s>)?|<end_of_utterance>\s*)(System|User|Assistant):`, `<end_of_utterance>`),
}

// What reasoning models write around their thoughts, and before their answer.
const (
	thoughtsBegin = `<(?:\w+:)?think>|\[THINK\]|<\|START_THINKING\|>|<\|channel>thought|<\|channel\|>analysis<\|message\|>|to=self<\|message\|>|<\|(?:content_thinking|inner_prefix)\|>`
	thoughtsEnd   = `</(?:\w+:)?think>|\[/THINK\]|<\|(?:END_THINKING|inner_suffix)\|>|<channel\|>|<\|(?:end|eom)\|><\|start\|>assistant|<\|end_message\|><\|message_model\|>`
	answerBegins  = `<\|channel\|>final<\|message\|>|(?:to=user)?<\|message\|>|<\|(?:START_RESPONSE|START_TEXT|content_text)\|>`
)

// TemplateNames lists what ParseTemplate takes by name.
func TemplateNames() []string {
	return append([]string{"auto", plain.name}, seq.Map(templates, func(t *Template) string { return t.name })...)
}

var placeholder = regexp.MustCompile(`\{(system|prompt|response)\}`)

// ParseTemplate reads a family's name, or a conversation spelled out around {prompt},
// {response} and perhaps {system}. It returns nil for "auto".
func ParseTemplate(text string) (*Template, error) {
	switch at := slices.IndexFunc(templates, func(t *Template) bool { return t.name == text }); {
	case text == "auto":
		return nil, nil
	case text == plain.name:
		return plain, nil
	case at >= 0:
		return templates[at], nil
	case !strings.Contains(text, "{prompt}") || !strings.Contains(text, "{response}"):
		return nil, fault.Badf(`%.60q is not one of %s, or spelled out as in 'User: {prompt}\nAssistant: {response}</s>'`, text, strings.Join(TemplateNames(), ", "))
	}
	if !utf8.ValidString(text) {
		return nil, fault.Badf("it is not UTF-8")
	}
	// Whatever stands before a placeholder opens its turn.
	pieces := placeholder.Split(text, -1)
	closer := cmp.Or(spelled(strings.TrimSpace(pieces[len(pieces)-1])), fillers)
	var openings []string
	for i, found := range placeholder.FindAllStringSubmatch(text, -1) {
		pattern, role := spelled(pieces[i]), map[string]string{"system": System, "prompt": User, "response": Assistant}[found[1]]
		if pattern == "" && i > 0 {
			return nil, fault.Badf("nothing stands before %s, so its beginning cannot be found", found[0])
		}
		if pattern == "" {
			pattern = "^"
		} else if i == 0 && unicode.IsLetter(rune(pattern[0])) { // "Q:" opens no turn within a line
			pattern = `(?:(?m:^)|` + fillers + `|` + closer + `)` + pattern
		}
		openings = append(openings, "(?P<"+role+">"+pattern+")")
	}
	t := newTemplate("the one spelled out", strings.Join(openings, "|"), closer)
	t.turn.Longest()
	return t, nil
}

// spelled makes a pattern of markers. A generation prompt may lack their last spaces.
func spelled(markers string) string { return regexp.QuoteMeta(strings.TrimRight(markers, " \t\r\n")) }

// roleAt returns whose turn a match of t.turn opens.
func (t *Template) roleAt(text string, at []int) string {
	for i, name := range t.turn.SubexpNames() {
		if i > 0 && at[2*i] >= 0 {
			switch role := Role(cmp.Or(name, text[at[2*i]:at[2*i+1]])); role {
			case "chatbot", "ai":
				return Assistant
			case "developer":
				return System
			default:
				return role
			}
		}
	}
	return User
}

// detect returns the family that opens a turn first, since a message may quote
// another's markers, or nil. It must also open one of the assistant's.
func detect(text string) (best *Template) {
	first := len(text)
	for _, t := range templates {
		turns := t.turn.FindAllStringSubmatchIndex(text, -1)
		answers := slices.ContainsFunc(turns, func(at []int) bool { return at[0] > 0 && t.roleAt(text, at) == Assistant })
		if answers && turns[0][0] < first {
			best, first = t, turns[0][0]
		}
	}
	return best
}
