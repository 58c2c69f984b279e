package simulate

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

var generators = map[string]func(Config) Panel{
	"noise":    Noise,
	"causes":   Causes,
	"camps":    Camps,
	"cultures": func(c Config) Panel { return Cultures(c, Society{Groups: 200, Residual: 0.3}) },
	"pairs":    func(c Config) Panel { return Pairs(c, 0.1) },
}

func TestPanelsAreValidAndSeeded(t *testing.T) {
	for name, generate := range generators {
		p := generate(Config{Items: 60})
		if _, err := p.Set(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if !reflect.DeepEqual(p, generate(Config{Items: 60})) {
			t.Errorf("%s: one seed gave two panels", name)
		}
		if reflect.DeepEqual(p, generate(Config{Items: 60, Seed: 1})) {
			t.Errorf("%s: two seeds gave one panel", name)
		}
	}
}

func TestRatingsFollowTheTruth(t *testing.T) {
	for name, generate := range generators {
		p := generate(Config{Items: 3000, Dim: 4})
		total, within := map[Kind]*stats.Moments{}, map[Kind]*stats.Moments{}
		add := func(to map[Kind]*stats.Moments, kind Kind, z float64) {
			if to[kind] == nil {
				to[kind] = &stats.Moments{}
			}
			to[kind].Add(z, 1)
		}
		for i, item := range p.Items {
			truth := p.Truth[i]
			for _, r := range item.Ratings {
				add(total, truth.Kind, (r.Score-truth.Mean)/truth.Disagreement)
				if g := slices.Index(p.Groups, r.Group); g >= 0 {
					sd := math.Sqrt(truth.Disagreement*truth.Disagreement - truth.Between*truth.Between)
					add(within, truth.Kind, (r.Score-truth.GroupMeans[g])/sd)
				}
			}
		}
		for _, standardised := range []map[Kind]*stats.Moments{total, within} {
			for kind, z := range standardised {
				if math.Abs(z.Mean) > 0.07 || math.Abs(z.Variance()-1) > 0.1 {
					t.Errorf("%s, %s: standardised ratings have mean %.3f, variance %.3f", name, kind, z.Mean, z.Variance())
				}
			}
		}
	}
}

func TestVotesFollowTheTruth(t *testing.T) {
	p := Pairs(Config{}, 0)
	var z stats.Moments
	for _, v := range p.Votes {
		a, b := p.Truth[v.A], p.Truth[v.B]
		chance := stats.NormalCDF((a.Mean - b.Mean) / math.Hypot(a.Disagreement, b.Disagreement))
		z.Add((v.Share-chance)*(chance-0.5), 1)
	}
	if z.N != 250*6*16 || math.Abs(z.Mean) > 4*math.Sqrt(z.Variance()/z.N) {
		t.Errorf("%v votes lean from their chances by %v", z.N, z.Mean)
	}
}

func TestBothCausesHaveTheSameVariance(t *testing.T) {
	for _, p := range []Panel{Causes(Config{Items: 4000, Dim: 1})} {
		var noisy, split stats.Moments
		for _, truth := range p.Truth {
			switch truth.Kind {
			case Individual:
				noisy.Add(truth.Disagreement, 1)
			case Split:
				split.Add(truth.Disagreement, 1)
			default:
			}
		}
		if min(noisy.N, split.N) < 90 || math.Abs(noisy.Mean-split.Mean) > 0.05 {
			t.Errorf("individuals: %+v, groups: %+v", noisy, split)
		}
	}
}

func TestDemoFlagsHoldBothCauses(t *testing.T) {
	p := Demo()
	disagreement := make([]float64, len(p.Items))
	prompts := map[string]bool{}
	for i, item := range p.Items {
		disagreement[i] = stats.Summarise(seq.Map(item.Ratings, func(r data.Rating) float64 { return r.Score })).Squares
		prompts[item.Prompt] = true
		if strings.Contains(item.Prompt+item.Response, "*") {
			t.Fatalf("unfilled template: %q, %q", item.Prompt, item.Response)
		}
	}
	flagged := map[Kind]int{}
	for _, i := range stats.Order(disagreement)[len(p.Items)*9/10:] {
		flagged[p.Truth[i].Kind]++
	}
	if len(prompts) != 320 || flagged[Calm] > 0 || min(flagged[Individual], flagged[Split]) < 40 {
		t.Errorf("%d prompts, flagged %v", len(prompts), flagged)
	}
}

func TestFeaturesExplainTastesButForTheResidual(t *testing.T) {
	for _, residual := range []float64{0, 0.5} {
		p := Cultures(Config{Items: 50}, Society{Groups: 200, Residual: residual})
		x, y := mat.NewDense(200, 4, nil), mat.NewDense(200, 50, nil)
		for g, features := range p.Features {
			x.SetRow(g, append([]float64{1}, features...))
			for i, truth := range p.Truth {
				y.Set(g, i, truth.GroupMeans[g]-truth.Mean)
			}
		}
		var weights, rest mat.Dense
		if err := weights.Solve(x, y); err != nil {
			t.Fatal(err)
		}
		rest.Mul(x, &weights)
		rest.Sub(y, &rest)
		if got := math.Pow(rest.Norm(2)/y.Norm(2), 2); math.Abs(got-residual) > 0.1 {
			t.Errorf("features leave %.2f unexplained, want %.2f", got, residual)
		}
	}
}

func TestRareUnlabelledAndHeldOutGroups(t *testing.T) {
	rest, held := Cultures(Config{}, Society{Groups: 4, Rare: 1, Unlabelled: 0.25}).HoldOut("g000")
	count := func(p Panel) map[string]int {
		n := map[string]int{}
		for _, item := range p.Items {
			for _, r := range item.Ratings {
				n[r.Group]++
			}
		}
		return n
	}
	r, h := count(rest), count(held)
	if len(h) != 1 || h["g000"] < 3500 || r["g000"] > 0 {
		t.Errorf("held out %v, kept %v", h, r)
	}
	if r["g003"] == 0 || r["g003"] > r["g001"]/25 || math.Abs(float64(r[""])-4000) > 250 {
		t.Errorf("ratings by group: %v", r)
	}
}
