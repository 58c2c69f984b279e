package elicit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"pluralrm/cmd/internal/audit"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// Options configure Elicit.
type Options struct {
	Questions int
	// Prior weighs the groups by name. If it is empty, all are equally likely.
	Prior map[string]float64
	// Leniency and Taste replace what would be measured or assumed.
	Leniency, Taste *float64
}

// A Result says what is known of somebody's group, and what to ask next.
type Result struct {
	Model   string `json:"model"`
	Answers int    `json:"answers"`
	// Posterior is by group, and Mix spells it for --mix.
	Posterior map[string]float64 `json:"posterior"`
	Mix       string             `json:"mix"`
	// Plausible are the fewest groups that hold 95% of the posterior, likeliest first.
	Plausible []string `json:"plausible"`
	// Bits is the entropy that is left, of PriorBits.
	Bits      float64      `json:"bits"`
	PriorBits float64      `json:"prior_bits"`
	Fit       model.Figure `json:"fit"`
	Spread    Spread       `json:"spread"`
	// SpreadAnnotators is how many annotators Spread was measured on, if any.
	SpreadAnnotators int        `json:"spread_annotators"`
	Questions        []Question `json:"questions"`
	warning.List
	Sections []describe.Section `json:"sections"`
}

// A Question is an item to ask. Its outlook counts the questions before it too,
// and Random is that of as many questions picked by chance.
type Question struct {
	ID       string `json:"id"`
	PromptID string `json:"prompt_id"`
	Prompt   string `json:"prompt,omitempty"`
	Response string `json:"response,omitempty"`
	Outlook
	Random Outlook `json:"random"`
	// Means are the ratings expected of the plausible groups, and of the runner-up.
	Means map[string]float64 `json:"means"`
}

// The outlooks rest on so many simulated people, and the random one on so many plans.
const simulated, randomPlans = 4000, 40

// Elicit weighs the answers and chooses the next questions. Its result has the
// given warnings before its own.
func (p *Pool) Elicit(ctx context.Context, answers []Answer, warnings warning.List, opts Options) (*Result, error) {
	prior, err := p.prior(opts.Prior)
	if err != nil {
		return nil, err
	}
	answers, leftOut := p.inDistribution(answers)
	r := &Result{Model: p.model.Checksum(), Answers: len(answers), Posterior: map[string]float64{}, Questions: []Question{}}
	if opts.Leniency == nil || opts.Taste == nil {
		r.Spread, r.SpreadAnnotators = p.MeasureSpread()
	}
	r.Spread = Spread{*cmp.Or(opts.Leniency, &r.Spread.Leniency), *cmp.Or(opts.Taste, &r.Spread.Taste)}
	b := p.Believe(prior, r.Spread, answers)
	r.Bits, r.PriorBits = bits(b.Posterior), bits(p.Believe(prior, r.Spread, nil).Posterior)
	r.Fit = model.Figure{Value: b.Fit, Reason: "there are no answers"}

	var mix []string
	order, held := likeliest(b.Posterior), 0.0
	for _, g := range order {
		name, share := p.groups[g], b.Posterior[g]
		if r.Posterior[name] = share; held < 0.95 {
			r.Plausible, held = append(r.Plausible, name), held+share
		}
		if share >= 0.0005 {
			mix = append(mix, name+"="+strconv.FormatFloat(math.Round(1000*share)/1000, 'f', -1, 64))
		}
	}
	r.Mix = strings.Join(mix, ",")
	if err := r.ask(ctx, b, opts.Questions, order[:max(2, len(r.Plausible))]); err != nil {
		return nil, err
	}
	r.Extend(warnings, audit.GroupWarnings(p.model), leftOut)
	if b.Fit < 0.01 {
		r.Add(warning.NoGroupFits, "the answers fit none of the groups, so the posterior only says which is least far; pluralrm adapt gives a new group a head of its own")
	}
	r.Sections = r.describe(b.People, opts)
	return r, nil
}

func (p *Pool) prior(weights map[string]float64) ([]float64, error) {
	if len(weights) == 0 {
		return nil, nil
	}
	if _, err := audit.NewHead(p.model, weights); err != nil {
		return nil, fmt.Errorf("--prior: %w", err)
	}
	return seq.Map(p.groups, func(name string) float64 { return weights[name] }), nil
}

func bits(shares []float64) float64 { return max(0, stat.Entropy(shares)/math.Ln2) }

func (r *Result) ask(ctx context.Context, b *Belief, n int, rivals []int) error {
	plan, err := b.Choose(ctx, n)
	if err != nil {
		return err
	}
	p, random := b.pool, rand.New(rand.NewPCG(1, 2))
	for q, outlook := range plan.Outlooks(simulated, random) {
		row := plan.Rows[q]
		question := Question{
			ID: p.set.ID(row).String(), PromptID: p.set.PromptID(row).String(), Prompt: p.set.Prompt(row), Response: p.set.Response(row),
			Outlook: outlook, Means: map[string]float64{},
		}
		for _, g := range rivals {
			question.Means[p.groups[g]] = p.items[row].centre + p.items[row].departures[g]
		}
		r.Questions = append(r.Questions, question)
	}
	for range randomPlans {
		for q, outlook := range b.Random(n, random).Outlooks(simulated/randomPlans, random) {
			r.Questions[q].Random.Bits += outlook.Bits / randomPlans
			r.Questions[q].Random.Right += outlook.Right / randomPlans
		}
	}
	return nil
}

// inDistribution returns the answers on items in distribution. On the rest, the groups' means are extrapolated.
func (p *Pool) inDistribution(answers []Answer) (kept []Answer, warnings warning.List) {
	kept = slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return !p.items[a.Row].inDistribution })
	if left := len(answers) - len(kept); left > 0 {
		warnings.Add(warning.Unfamiliar, "%d of %d answers are left out: their items are unlike the model's training data", left, len(answers))
	}
	return kept, warnings
}

// Sheet returns the questions as a table with an empty column for the answers.
func (r *Result) Sheet() []table.Column {
	column := func(name string, text func(Question) string) table.Column {
		return table.OptionalTexts(name, seq.Map(r.Questions, text))
	}
	return []table.Column{
		column("id", func(q Question) string { return q.ID }),
		column("prompt", func(q Question) string { return q.Prompt }),
		column("response", func(q Question) string { return q.Response }),
		table.Floats("score", slices.Repeat([]float64{math.NaN()}, len(r.Questions))),
	}
}
