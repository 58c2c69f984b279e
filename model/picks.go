package model

// PickQuality measures a reward by the candidates that it picks within prompts.
// A candidate's worth is its mean rating, in the ratings' units and direction,
// or the share of its votes that it won.
type PickQuality struct {
	// Prompts counts those with two judged candidates or more.
	Prompts    int `json:"prompts"`
	Candidates int `json:"candidates"`
	// Votes says that the worths are shares of votes.
	Votes bool `json:"votes"`
	// Chance is the accuracy of a coin, and Longer that of "the longer one wins",
	// on the pairs of a rule's Accuracy. Longer needs the responses' text.
	Chance Figure `json:"chance"`
	Longer Figure `json:"longer"`
	// Baselines are what other pickers get, for each N of a rule's BestOf.
	Baselines []PickBaseline `json:"baselines"`
	// Majority and WorstServed name the sides of the rule mean in words, such as "largest camp" and "camp".
	Majority    string `json:"majority,omitempty"`
	WorstServed string `json:"worst_served,omitempty"`
	// Rules has the rule mean first. In a card it has no other.
	Rules []RulePicks `json:"rules"`
}

// A PickBaseline is the worth of other picks among N candidates.
type PickBaseline struct {
	N      int    `json:"n"`
	Random Figure `json:"random"`
	// Raters pick by all of an item's ratings but one, which then judges the pick.
	Raters Figure `json:"raters"`
	// Ceiling is the highest worth among them, luck included.
	Ceiling Figure `json:"ceiling"`
}

// RulePicks measures one rule.
type RulePicks struct {
	Rule string `json:"rule"`
	// Accuracy is the share of a prompt's unequal pairs that the rule orders as
	// people did, and AllRight the share of prompts in which it so orders all.
	// On lists of chosen and rejected responses, the latter is RewardBench 2's accuracy.
	Accuracy Figure `json:"accuracy"`
	AllRight Figure `json:"all_right"`
	// OverLonger is Accuracy less that of "the longer one wins".
	OverLonger Figure   `json:"over_longer"`
	BestOf     []BestOf `json:"best_of"`
	// Majority and WorstServed are the ratings of the pick among all of a prompt's
	// candidates. The worst served is whoever likes that pick least. Cost and Gain
	// set them beside those under the rule mean. A card has none of them.
	Majority        Figure `json:"majority,omitzero"`
	WorstServed     Figure `json:"worst_served,omitzero"`
	MajorityCost    Figure `json:"majority_cost,omitzero"`
	WorstServedGain Figure `json:"worst_served_gain,omitzero"`
	// Sides says whose ratings those four are of. It is empty for votes.
	Sides string `json:"sides,omitempty"`
	// CampGains has what each camp gains against the rule mean, the largest first, if Sides is SidesCamps.
	CampGains []Figure `json:"camp_gains,omitempty"`
}

// The sides between which a rule trades, each with its majority and those of whom one is worst served.
const (
	SidesCamps      = "camps"      // the largest camp; the camps
	SidesViewpoints = "viewpoints" // the average annotator; people one standard deviation out on an axis
	SidesGroups     = "groups"     // the largest group; the groups
	SidesRaters     = "raters"     // a candidate's median rater; its raters
)

// BestOf is the expected worth of the pick among N of a prompt's candidates,
// drawn at random, or among all where it has fewer.
type BestOf struct {
	N      int    `json:"n"`
	Rating Figure `json:"rating"`
	// Gain is how much better that is than a random pick.
	Gain Figure `json:"gain"`
}

// LengthQuality says how a response's length goes with its reward, and with
// what people said of it.
type LengthQuality struct {
	// Votes says that Reward and People are the longer response's share of the
	// votes. Otherwise they are how much better one twice as long is rated.
	Votes bool `json:"votes"`
	// WithinPrompts says that only responses to one prompt were compared.
	WithinPrompts bool   `json:"within_prompts"`
	Reward        Figure `json:"reward"`
	People        Figure `json:"people"`
	// Excess is Reward less People. It is zero for a head that is always right.
	Excess Figure `json:"excess"`
	// Correlation is that of the reward with the logarithm of length.
	Correlation Figure `json:"correlation"`
}
