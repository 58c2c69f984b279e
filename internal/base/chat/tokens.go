package chat

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A trainer's text has been through its policy's chat template. These patterns
// know those of ChatML (Qwen), Llama 2 to 4, Mistral, Gemma, Phi, Zephyr and DeepSeek.
const (
	special = `<\|[\w.]+\|>|<｜[\w▁]+｜>|</?s>|<(?:bos|eos|pad|end_of_turn)>|\[PAD\]`
	opening = `<\|im_start\|>(\w+)(?:<\|im_sep\|>)?|<\|(?:start_header_id|header_start)\|>(\w+)<\|(?:end_header_id|header_end)\|>|` +
		`<start_of_turn>(\w+)|<\|(system|user|assistant)\|>|<｜(User|Assistant)｜>|\[/?INST\]`
)

var (
	turnStart      = regexp.MustCompile(opening)
	specialToken   = regexp.MustCompile(special)
	leadingTokens  = regexp.MustCompile(`^(?:\s|` + special + `)+`)
	trailingTokens = regexp.MustCompile(`(?:\s|` + special + `)+$`)
)

// FromTokens undoes a chat template. The query is the prompt and then the
// response, decoded with their special tokens. The prompt may be empty.
//
// Wherever the prompt is found, all that follows it is the response, less its
// closing tokens: a policy cannot hide text by writing turns of its own.
func FromTokens(query, prompt string) Exchange {
	response, found := after(query, prompt)
	if !found {
		start := 0
		for _, at := range turnStart.FindAllStringSubmatchIndex(query, -1) {
			if roleAt(query, at) == Assistant {
				start = at[1]
			}
		}
		if response = query[start:]; start > 0 || prompt == "" {
			prompt = query[:start]
		}
	}
	return Exchange{Prompt: Render(turns(prompt)), Response: strings.TrimSpace(trailingTokens.ReplaceAllString(response, ""))}
}

// after returns what follows the prompt in the query. A tokenizer may have
// padded the prompt, changed its spaces or cut away its start.
func after(query, prompt string) (response string, found bool) {
	if response, found = strings.CutPrefix(query, prompt); found {
		return response, prompt != ""
	}
	query = leadingTokens.ReplaceAllString(query, "")
	want, have := dense(leadingTokens.ReplaceAllString(prompt, "")), dense(query)
	n := overlap(want, have)
	const chance = 16 // a shorter overlap may be an accident
	if n == 0 || n < min(len(want), chance) {
		return "", false
	}
	for n > 0 {
		r, size := utf8.DecodeRuneInString(query)
		if query = query[size:]; !unicode.IsSpace(r) {
			n -= size
		}
	}
	return query, true
}

func dense(text string) string { return strings.Join(strings.Fields(text), "") }

// overlap returns the length of the longest end of a that begins b, by the
// prefix function of Knuth, Morris and Pratt.
func overlap(a, b string) int {
	b = b[:min(len(a), len(b))]
	text := b + " " + a // neither holds a space
	border := make([]int32, len(text))
	for i := 1; i < len(text); i++ {
		k := border[i-1]
		for k > 0 && text[i] != text[k] {
			k = border[k-1]
		}
		if text[i] == text[k] {
			k++
		}
		border[i] = k
	}
	return int(border[len(text)-1])
}

// turns cuts a templated prompt into messages. Text outside any turn is the user's.
func turns(prompt string) []Message {
	var messages []Message
	role, from := User, 0
	add := func(to int) {
		if content := strings.TrimSpace(specialToken.ReplaceAllString(prompt[from:to], "")); content != "" {
			messages = append(messages, Message{role, content})
		}
	}
	for _, at := range turnStart.FindAllStringSubmatchIndex(prompt, -1) {
		add(at[0])
		role, from = roleAt(prompt, at), at[1]
	}
	add(len(prompt))
	return messages
}

// roleAt returns whose turn a match of turnStart opens.
func roleAt(text string, at []int) string {
	for i := 2; i < len(at); i += 2 {
		if at[i] >= 0 {
			return Role(text[at[i]:at[i+1]])
		}
	}
	if text[at[0]:at[1]] == "[INST]" {
		return User
	}
	return Assistant
}
