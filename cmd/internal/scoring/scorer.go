// Package scoring runs a model over batches of rows: it predicts for an
// audience, lays the predictions out as columns, and ranks them by prompt in
// bounded memory.
package scoring

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"pluralrm/annotators"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// Options says for whom to score, and how. The zero value gives the pooled
// head's mean.
type Options struct {
	// Audience weighs groups, for the rows that name none of their own.
	Audience map[string]float64
	// Jury, if set, is the audience instead, and rows name its people.
	Jury *annotators.Jury
	// Mix, if set, guesses each row's mixture of groups where there is no other audience.
	Mix *model.Model
	// Weights, if set, replace those of the model's attributes.
	Weights map[string]float64
	model.RewardOptions
	// AllowUnknown gives the pooled head even to a row whose group or person looks misspelt.
	AllowUnknown bool
	// ErrorColumn adds the column that says why a bad row has no scores.
	ErrorColumn bool
	// Predict, if set, stands in for Model.Predict, as where callers share a pass.
	Predict func(*model.Model, context.Context, []float32) ([]model.Prediction, error)
}

// AudienceColumn returns the column that names each row's audience, or "":
// a group or, with a jury, a person.
func (o Options) AudienceColumn(groupColumn, annotatorColumn string) (string, error) {
	switch {
	case o.Jury == nil && annotatorColumn != "":
		return "", fault.Badf("--annotator-column needs the people that it names: give --jury FILE, made by pluralrm annotators MODEL DATA -o FILE")
	case o.Jury == nil:
		return groupColumn, nil
	case groupColumn != "":
		return "", fault.Badf("--jury and --group-column both name an audience; keep one, or score each row for a person with --annotator-column")
	}
	return annotatorColumn, nil
}

// A Scorer scores batches, and counts what deserves a warning. It is safe for
// concurrent use.
type Scorer struct {
	model    *model.Model
	opts     Options
	audience model.Audience
	groups   map[string]model.Audience
	rewarder *model.Rewarder

	mu     sync.Mutex
	counts counts
}

type counts struct {
	rows, bad, floored, vetoUnfamiliar int
	strays                             Strays
	// named counts the rows that name their group or person, and unmatched those of them whose name is unknown.
	named, unmatched int
	unknown          map[string]bool
	moreUnknown      bool
}

// mostNamed is how many names a warning lists.
const mostNamed = 8

// New checks the options against the model.
func New(m *model.Model, opts Options) (*Scorer, error) {
	var strangers []string
	var err error
	if opts.Weights != nil {
		m, err = m.WithWeights(opts.Weights)
	}
	if opts.Mix != nil && err == nil {
		strangers, err = checkMix(m, opts.Mix)
	}
	if err != nil {
		return nil, err
	}
	audience, err := m.Audience(opts.Audience)
	switch {
	case opts.Jury != nil && len(opts.Audience) > 0:
		return nil, fault.Badf("--jury names the audience, and so does --group or --mix; keep one, or filter the jury file to the group")
	case err != nil:
		return nil, err
	case opts.Jury != nil:
		audience = opts.Jury.Audience
	}
	rewarder, err := m.Rewarder(audience, opts.RewardOptions)
	if err != nil {
		return nil, err
	}
	if opts.Predict == nil {
		opts.Predict = (*model.Model).Predict
	}
	s := &Scorer{model: m, opts: opts, audience: audience, groups: map[string]model.Audience{}, rewarder: rewarder}
	s.counts.unknown = map[string]bool{}
	for _, name := range strangers {
		s.counts.addUnknown(name)
	}
	for _, name := range m.Groups() {
		if s.groups[name], err = m.Audience(map[string]float64{name: 1}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// CheckReward says why the rewards would rank nothing, if so. A row may name its
// own audience in the given column, unless that is empty.
func (s *Scorer) CheckReward(audienceColumn string) error {
	if audienceColumn != "" || s.opts.Mix != nil {
		return s.model.CheckReward()
	}
	return s.rewarder.Check()
}

// Floor is that of the scorer's model, jury and rule.
func (s *Scorer) Floor() float64 { return s.rewarder.Floor() }

// Rows is a batch to score. Its slices have an element for each row, or are nil.
type Rows struct {
	// Source names the rows' file in errors.
	Source         string
	IDs, PromptIDs []data.ID
	// Embeddings lie end to end, Dim numbers each. A bad row has its place too.
	Embeddings []float32
	Dim        int
	// Audiences names each row's group, or its person in Options.Jury, where it is not empty.
	Audiences []string
	// Errors says why a row is bad, where it is not empty.
	Errors []string
	// Unanswered marks the rows whose text is known to hold no answer. They get the floor, whatever the options.
	Unanswered []bool
	// Kept is copied to the output: after the predictions, unless KeptFirst.
	Kept      []table.Column
	KeptFirst bool
}

func (r *Rows) isBad(row int) bool { return r.Errors != nil && r.Errors[row] != "" }

func (r *Rows) isUnanswered(row int) bool { return r.Unanswered != nil && r.Unanswered[row] }

// Scored is a batch with its predictions. A bad row's are the zero value.
type Scored struct {
	// Predictions are for each row's audience.
	Predictions []model.Prediction
	// Rewards follow the options. A bad row's Value is NaN.
	Rewards []model.Reward

	scorer *Scorer
	rows   Rows   // without their embeddings
	bad    []bool // nil if no row is
}

// Score predicts for rows. Their embeddings may be reused when it returns.
func (s *Scorer) Score(ctx context.Context, rows Rows) (*Scored, error) {
	n := len(rows.IDs)
	out := &Scored{scorer: s, rows: rows, Rewards: make([]model.Reward, n)}
	out.rows.Embeddings = nil
	for row := range n {
		if rows.isBad(row) {
			if out.bad == nil {
				out.bad = make([]bool, n)
			}
			out.bad[row] = true
		}
	}
	var err error
	if out.Predictions, err = s.predict(ctx, s.model, &rows, out.bad); err != nil {
		return nil, err
	}
	var vetoes []model.Prediction
	if s.opts.Veto != nil {
		if vetoes, err = s.predict(ctx, s.opts.Veto, &rows, out.bad); err != nil {
			return nil, err
		}
	}
	var unknown []string
	mixtures, err := s.mixtures(ctx, &rows, out.bad)
	if err != nil {
		return nil, err
	}
	for row, p := range out.Predictions {
		audience, known := s.audienceOf(&rows, row)
		if !known {
			unknown = append(unknown, rows.Audiences[row])
		}
		if rows.isBad(row) {
			out.Rewards[row].Value = math.NaN()
			continue
		}
		if mixtures != nil && (rows.Audiences == nil || rows.Audiences[row] == "") {
			audience = mixtures[row]
		}
		vetoMean := 0.0
		if vetoes != nil {
			vetoMean = vetoes[row].Mean
		}
		out.Rewards[row], out.Predictions[row] = s.rewarder.Of(p, audience, vetoMean, rows.isUnanswered(row)), s.model.For(p, audience)
	}
	if err := s.checkSpelling(rows.Source, unknown); err != nil {
		return nil, err
	}
	s.count(out, vetoes, unknown)
	return out, nil
}

// audienceOf gives the pooled head, which is the zero audience, for a name that is not known.
func (s *Scorer) audienceOf(rows *Rows, row int) (audience model.Audience, known bool) {
	switch {
	case rows.Audiences == nil || rows.Audiences[row] == "":
		return s.audience, true
	case s.opts.Jury != nil:
		return s.opts.Jury.Person(rows.Audiences[row])
	}
	audience, known = s.groups[rows.Audiences[row]]
	return audience, known
}

// predict leaves out the bad rows, whose embeddings may hold anything.
func (s *Scorer) predict(ctx context.Context, m *model.Model, rows *Rows, bad []bool) ([]model.Prediction, error) {
	n := len(rows.IDs)
	if n == 0 || bad != nil && !slices.Contains(bad, false) {
		return make([]model.Prediction, n), nil
	}
	if err := head.Of(m).CheckDim(rows.Dim); err != nil && rows.Source != "" {
		return nil, fmt.Errorf("%s: %w", rows.Source, err)
	} else if err != nil {
		return nil, err
	}
	if len(rows.Embeddings) != n*rows.Dim {
		return nil, errors.New("a batch's embeddings and ids differ in number")
	}
	if bad == nil {
		return s.opts.Predict(m, ctx, rows.Embeddings)
	}
	good := make([]float32, 0, len(rows.Embeddings))
	for row := range n {
		if !bad[row] {
			good = append(good, rows.Embeddings[row*rows.Dim:][:rows.Dim]...)
		}
	}
	some, err := s.opts.Predict(m, ctx, good)
	if err != nil {
		return nil, err
	}
	all := make([]model.Prediction, n)
	for row := range all {
		if !bad[row] {
			all[row], some = some[0], some[1:]
		}
	}
	return all, nil
}

func (s *Scorer) count(b *Scored, vetoes []model.Prediction, unknown []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.counts
	for row := range b.Predictions {
		c.rows++
		if b.rows.isBad(row) {
			c.bad++
		} else {
			c.strays.Add(b.Predictions[row])
		}
		if b.rows.Audiences != nil && b.rows.Audiences[row] != "" {
			c.named++
		}
		if b.Rewards[row].Floored {
			c.floored++
		}
		if vetoes != nil && vetoes[row].Unfamiliar {
			c.vetoUnfamiliar++
		}
	}
	c.unmatched += len(unknown)
	for _, name := range unknown {
		c.addUnknown(name)
	}
}

// Rows returns how many rows have been scored.
func (s *Scorer) Rows() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts.rows
}

// Floored returns how many of those rows got the floor, other than by a veto.
func (s *Scorer) Floored() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts.floored
}

// Warnings says what a user should know of all the rows so far, once for each cause.
func (s *Scorer) Warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.counts
	var warnings []string
	if len(c.unknown) > 0 {
		warnings = append(warnings, s.describeUnknown("the prediction for everybody stands in"))
	}
	if s.opts.Rule.NeedsPeople() && !slices.ContainsFunc(s.model.Card().Heads(), func(c model.Card) bool { return c.People != nil && c.People.Axes > 0 }) {
		warnings = append(warnings, "this model found no axis of viewpoint (no consistent difference in annotators' views), so --by bridging is the same as --by mean")
	}
	good := c.rows - c.bad
	if 2*c.strays.unfamiliar > good {
		warnings = append(warnings, fmt.Sprintf("%d of %d rows are unfamiliar to the model, so their scores mean little, and by default their reward is the floor, below the whole scale: "+
			"the text is junk or unlike the training data, or was embedded in another way", c.strays.unfamiliar, good))
	} else if 2*c.floored > good {
		warnings = append(warnings, fmt.Sprintf("%d of %d rows are empty, unfinished reasoning or unfamiliar, so their reward is the floor", c.floored, good))
	} else if 2*c.vetoUnfamiliar > good {
		warnings = append(warnings, fmt.Sprintf("%d of %d rows are unfamiliar to the veto model, so its vetoes mean little", c.vetoUnfamiliar, good))
	}
	if c.bad > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d rows are bad and have no scores: see the error column", c.bad, c.rows))
	}
	return warnings
}
