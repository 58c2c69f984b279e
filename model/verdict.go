package model

// An Answer is what a verdict comes to.
type Answer string

// The answers. No says that a thing was measured and not shown, and Unknown that
// the data could not measure it.
const (
	Yes     Answer = "yes"
	No      Answer = "no"
	Unknown Answer = "unknown"
)

// A Verdict answers one question about a model. Programs go by Value: the
// wording of the rest may change.
type Verdict struct {
	Value  Answer `json:"value"`
	Reason string `json:"reason"`
	// Next says what would help, where Value is not Yes and something would.
	Next string `json:"next,omitempty"`
}

// Verdicts say what a model is fit for. Package eval makes them from a Quality.
type Verdicts struct {
	// Predicts: it predicts ratings or votes better than a constant baseline.
	Predicts Verdict `json:"predicts"`
	// Picks: its reward orders the responses to one prompt better than chance.
	Picks Verdict `json:"picks"`
	// Flags: its contested flag finds disputed items better than chance.
	Flags Verdict `json:"flags"`
	// ResistsJunk: corrupted responses lose, and real ones are not taken for them.
	ResistsJunk Verdict `json:"resists_junk"`
}

// VerdictNames returns the verdicts' names, as JSON has them.
func VerdictNames() []string { return []string{"predicts", "picks", "flags", "resists_junk"} }

// Named returns the verdict of one of VerdictNames, or nil.
func (v *Verdicts) Named(name string) *Verdict {
	return map[string]*Verdict{"predicts": &v.Predicts, "picks": &v.Picks, "flags": &v.Flags, "resists_junk": &v.ResistsJunk}[name]
}
