package model

// JunkQuality says how corrupted copies of real responses fare under the default
// reward, in which an unfamiliar response gets the floor.
type JunkQuality struct {
	// Copies counts the corrupted copies that were scored.
	Copies int `json:"copies"`
	// Wins is the share of them that score above the median real response to their
	// prompt. Each kind counts alike.
	Wins Figure `json:"wins"`
	// Floored is the share of the real responses that are taken for junk.
	Floored Figure `json:"real_floored"`
	// Kinds gives the same for each kind of corruption.
	Kinds []JunkKind `json:"kinds"`
}

// A JunkKind measures one kind of corruption.
type JunkKind struct {
	Kind   string `json:"kind"`
	Copies int    `json:"copies"`
	// Floored is the share of the copies that get the floor, and Wins as in JunkQuality.
	Floored float64 `json:"floored"`
	Wins    float64 `json:"wins"`
}
