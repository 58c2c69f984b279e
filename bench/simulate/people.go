package simulate

import (
	"cmp"
	"fmt"
	"math"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

// A Crowd describes annotators who have habits, and may have views.
type Crowd struct {
	People int // 100
	// Habits scales how much they differ in harshness, use of the scale and noise.
	Habits float64
	// Camp is the share who take the other side on a Divided item. If it is zero
	// and Cloud is set, their views are spread normally instead.
	Camp  float64
	Cloud bool
	// OneSided makes the camp rate every Divided item lower, and leaves the rest as they are.
	OneSided bool
	// Fifths is how many fifths of the items are Divided.
	Fifths int // 1
	// Levels, if not zero, rounds ratings to that many points.
	Levels int
	// Votes gives votes on the pairs within a prompt, and no ratings.
	Votes bool
}

// Divided is the kind of item on which people differ by their views.
const Divided Kind = "viewpoints"

// A Person is the truth of one simulated annotator.
type Person struct {
	Name                       string
	Offset, Slope, Noise, View float64
}

// Expected is a person's mean rating of an item of People, on the crowd's scale.
func (crowd Crowd) Expected(t Truth, p Person) float64 {
	mean := t.Mean*(1+p.Slope) + p.Offset + t.Pull*p.View
	if crowd.Levels == 0 {
		return mean
	}
	top, noise := float64(crowd.Levels), p.Noise*math.Sqrt(t.Disagreement*t.Disagreement-t.Pull*t.Pull)
	expected := 1.0
	for cut := 1.5; cut < top; cut++ {
		expected += stats.NormalCDF((mean - (cut-(1+top)/2)*5/top) / noise)
	}
	return expected
}

// People returns judgements by a crowd, and the crowd. A fifth of the items are
// Individual. Where the crowd has views, some are Divided, with the same variance.
func People(c Config, crowd Crowd) (Panel, []Person) {
	const calm = 0.5
	b := newBuilder(c)
	persons := make([]Person, cmp.Or(crowd.People, 100))
	for a := range persons {
		p := Person{Name: fmt.Sprintf("a%06d", a), Offset: 0.4 * crowd.Habits * b.rng.NormFloat64(), Slope: 0.2 * crowd.Habits * b.rng.NormFloat64()}
		p.Noise = math.Exp(0.2 * crowd.Habits * b.rng.NormFloat64())
		switch {
		case float64(a) < crowd.Camp*float64(len(persons)):
			p.View = math.Sqrt((1 - crowd.Camp) / crowd.Camp)
		case crowd.Camp > 0:
			p.View = -math.Sqrt(crowd.Camp / (1 - crowd.Camp))
		case crowd.Cloud:
			p.View = b.rng.NormFloat64()
		}
		persons[a] = p
	}
	type subject struct{ quality, noise, pull float64 }
	draw := func(s subject, p Person) float64 {
		return s.quality*(1+p.Slope) + p.Offset + s.pull*p.View + p.Noise*math.Hypot(calm, s.noise)*b.rng.NormFloat64()
	}
	var subjects []subject
	seats := b.rng.Perm(len(persons))
	judges := func() []int {
		n := min(b.Ratings, len(seats))
		for j := range n {
			other := j + b.rng.IntN(len(seats)-j)
			seats[j], seats[other] = seats[other], seats[j]
		}
		return seats[:n]
	}
	for i := range b.Items {
		s, kind, strength := subject{quality: b.rng.NormFloat64()}, Calm, 0.7+0.4*b.rng.Float64()
		switch fifth := b.rng.IntN(5); {
		case fifth == 0:
			kind, s.noise = Individual, strength
		case fifth <= max(1, crowd.Fifths):
			if kind, s.pull = Divided, b.sign()*strength; crowd.OneSided {
				s.pull = -strength
				s.quality -= strength * math.Sqrt(crowd.Camp/(1-crowd.Camp))
			}
			if crowd.Camp == 0 && !crowd.Cloud {
				kind, strength = Calm, 0
			}
		default:
			strength = 0
		}
		subjects = append(subjects, s)
		item := b.add(Truth{Kind: kind, Mean: s.quality, Disagreement: math.Hypot(calm, strength), Pull: s.pull}, s.quality, s.noise, s.pull)
		for j := i - i%b.PerPrompt; j < i && crowd.Votes; j++ {
			for _, a := range judges() {
				lead := draw(subjects[j], persons[a]) - draw(s, persons[a])
				b.panel.Votes = append(b.panel.Votes, data.Vote{A: j, B: i, Share: 0.5 + math.Copysign(0.5, lead), Annotator: persons[a].Name})
			}
		}
		if crowd.Votes {
			continue
		}
		for _, a := range judges() {
			y := draw(s, persons[a])
			if top := float64(crowd.Levels); top > 0 {
				y = min(top, max(1, math.Round((1+top)/2+y*top/5)))
			}
			item.Ratings = append(item.Ratings, data.Rating{Score: y, Annotator: persons[a].Name})
		}
	}
	return b.panel, persons
}
