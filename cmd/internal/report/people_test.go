package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pluralrm/annotators"
	"pluralrm/bench/simulate"
	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/explain"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
)

func TestPeopleAreAsTheCommandsGiveThem(t *testing.T) {
	s, got := smallSociety(), societyReport().shown().People
	set := s.set(s.traits)
	if want := must(eval.MeasureAgreement(t.Context(), set)).WithinItemShares; literal(got.Shares) != literal(want) {
		t.Errorf("the shares are %s, and inspect's %s", literal(got.Shares), literal(want))
	}
	for k, want := range must(crowd.Traits(t.Context(), set, must(crowd.Estimate(t.Context(), nil, set)), DefaultMinGroupSize)) {
		if row := (traitRow{want.Name, want.People, want.Offset.Share, want.Item.Share, number(want.Q)}); literal(got.Traits[k]) != literal(row) {
			t.Errorf("a trait is %s, and inspect's %s", literal(got.Traits[k]), literal(row))
		}
	}
	all := must(annotators.Estimate(t.Context(), s.model, set))
	if ends := all.Axes[0]; !slices.Equal(got.Camps, []int{45, 15}) || !slices.Equal(got.Axes[0].Higher[1], ends.Higher[1][:4]) {
		t.Fatalf("camps of %v, and an axis that ends in %v; want 45 and 15, and %v", got.Camps, got.Axes, ends.Higher[1][:4])
	}
	for _, p := range all.People {
		if !slices.ContainsFunc(got.Map.Planes[0].Dots, func(d dot) bool { return d.Camp == p.Camp-1 && math.Abs(float64(d.At[0])-p.Axes[0]) <= 0.005 }) {
			t.Errorf("no dot is at %.3f, in camp %d", p.Axes[0], p.Camp)
		}
	}
	for _, c := range got.Map.Colourings {
		if (len(c.Aligned) > 0) != (c.Name == "creed") {
			t.Errorf("%s goes with the axes %v, and only creed should with any", c.Name, c.Aligned)
		}
	}
}

// embedded returns the data of a page, as a reader of the file can have it.
func embedded(tb testing.TB, r *Report) (data object) {
	page, _ := written(tb, r)
	_, text, _ := strings.Cut(page, `type="application/json">`)
	text, _, _ = strings.Cut(text, "</script>")
	if err := json.Unmarshal([]byte(text), &data); err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestThePageHoldsNobodysTraits(t *testing.T) {
	s, r := smallSociety(), societyReport()
	secrets := []string{"archduke", "@example.org", "18.25", "77.25"} // the last are the youngest's age and the oldest's
	for _, person := range s.traits[1:] {
		secrets = append(secrets, person[0])
	}
	wantAbsent(t, r, secrets...)

	view := embedded(t, r)["people"].(object)["map"].(object)
	var names []string
	for _, c := range view["colourings"].([]any) {
		names = append(names, c.(object)["name"].(string))
	}
	// All but one are commoners, so colouring those would leave the archduke's dot.
	if slices.Sort(names); !slices.Equal(names, []string{"age", "creed", "hand"}) {
		t.Errorf("the map is coloured by %q", names)
	}
	for _, p := range view["planes"].([]any) {
		last := math.Inf(-1)
		for _, d := range p.(object)["dots"].([]any) {
			x := d.(object)["at"].([]any)[0].(float64)
			if fields := slices.Sorted(maps.Keys(d.(object))); !slices.Equal(fields, []string{"at", "camp"}) || x < last {
				t.Errorf("after a dot at %v comes %v, which should hold a place and a camp, in the order of the places", last, d)
			}
			last = x
		}
		for k, bunches := range p.(object)["bunches"].([]any) {
			people := 0.0
			for _, b := range bunches.([]any) {
				n := b.(object)["people"].(float64)
				if people += n; n < DefaultMinGroupSize {
					t.Errorf("a mark stands for %v people", n)
				}
			}
			if people != 60 {
				t.Errorf("colouring %d leaves %v people over, who can be told by their absence", k, 60-people)
			}
		}
	}
}

// What the map holds of one trait must be the same whatever other traits people
// have, or it would tell of their combinations.
func TestTraitsCannotBeLinkedThroughTheMap(t *testing.T) {
	s := smallSociety()
	only := func(columns ...int) [][]string {
		return seq.Map(s.traits, func(row []string) []string { return seq.Pick(row, columns) })
	}
	whole, alone := societyReport().shown().People.Map, must(New(t.Context(), s.model, s.set(only(0, 2)), Options{MinGroupSize: DefaultMinGroupSize})).shown().People.Map
	hand := slices.IndexFunc(whole.Colourings, func(c colouring) bool { return c.Name == "hand" })
	for k, p := range whole.Planes {
		if !reflect.DeepEqual(p.Dots, alone.Planes[k].Dots) || !reflect.DeepEqual(p.Bunches[hand], alone.Planes[k].Bunches[0]) {
			t.Errorf("on the plane of %q the dots, or one trait's marks, depend on the other traits", p.Axes)
		}
	}
}

func TestAFewPeopleJoinTheSmallestLevel(t *testing.T) {
	s := &source{Options: Options{MinGroupSize: 3}, roster: &roster{}}
	c := s.newColouring("hand", seq.Indices(8), strings.Fields("right right right right left left left both"), nil)
	if !slices.Equal(c.Levels, []string{"right", "left, and a few others"}) || len(c.members[1]) != 4 {
		t.Errorf("got %+v", c)
	}
}

func TestIDsAndTraitsNeverShareAMap(t *testing.T) {
	s := smallSociety()
	r := s.report(Options{AnnotatorIDs: true, MinGroupSize: 16})
	view := r.shown().People
	if len(view.Map.Colourings) > 0 || slices.ContainsFunc(view.Map.Planes[0].Dots, func(d dot) bool { return d.ID == "" }) {
		t.Errorf("the map has %d colourings, or a dot without its id", len(view.Map.Colourings))
	}
	// The camp of 15 is too small for this report.
	if !slices.Equal(view.Camps, []int{45, 0}) || slices.ContainsFunc(view.Map.Planes[0].Dots, func(d dot) bool { return d.Camp > 0 }) {
		t.Errorf("the camps have %v people, or a dot is in the small one", view.Camps)
	}
	for _, row := range rowsOf(t, r) {
		for _, response := range row.Responses {
			if slices.ContainsFunc(response.CampCells, func(c ratings) bool { return *c.Group > 0 }) {
				t.Errorf("%s shows the small camp", response.ID)
			}
		}
	}
	page, _ := written(t, r)
	wantIn(t, page, "fewer than 16 annotators are not shown, which leaves out 1 camp", "It holds no one person")
}

// In the demo a camp is nearly a group. No sum of camps' cells less a sum of groups' may leave a few people.
func TestCampsLessGroupsLeaveACrowd(t *testing.T) {
	r, p := demoReport(), demoPanel()
	campOf := map[string]int{}
	for _, person := range must(annotators.Estimate(t.Context(), demoModel(), must(p.Set()))).People {
		campOf[person.Annotator] = person.Camp - 1
	}
	cells := 0
	for _, row := range rowsOf(t, r) {
		for _, response := range row.Responses {
			cells += len(response.CampCells)
			for chosen := range 1 << (len(response.CampCells) + len(response.Cells)) {
				has := func(cells []ratings, shift int, is func(side int) bool) bool {
					at := slices.IndexFunc(cells, func(c ratings) bool { return is(*c.Group) })
					return at >= 0 && chosen>>(shift+at)&1 == 1
				}
				apart := seq.Count(p.Items[response.Item].Ratings, func(rating data.Rating) bool {
					return has(response.CampCells, 0, func(c int) bool { return c == campOf[rating.Annotator] }) !=
						has(response.Cells, len(response.CampCells), func(g int) bool { return r.shown().Groups[g].Name == rating.Group })
				})
				if left := min(apart, 20-apart); left > 0 && left < DefaultMinGroupSize {
					t.Fatalf("%s: subtraction leaves the ratings of %d people", response.ID, left)
				}
			}
		}
	}
	if cells < len(p.Items)/2 {
		t.Errorf("only %d camps' cells are shown, on %d responses", cells, len(p.Items))
	}
}

func TestThemesAndNeighboursAreExplains(t *testing.T) {
	r, m, set := demoReport(), trainedDemo(), must(demoPanel().Set())
	g := must(explain.NewGlossary(t.Context(), m, set, explain.Options{MinGroupSize: DefaultMinGroupSize, Sides: crowd.Sides(must(crowd.Estimate(t.Context(), m, set)), set)}))
	var got []string
	for _, table := range r.shown().Themes[:3] {
		for k, theme := range table.Themes {
			for _, term := range append([]string{table.Rows[k][0]}, theme.Also...) {
				got = append(got, fmt.Sprint(term, theme.Kind, theme.Highest, theme.Q))
			}
		}
	}
	for k, f := range must(g.Terms(t.Context())) {
		if (k == 0 || f.Found()) && !slices.Contains(got, fmt.Sprint(f.Term, f.Kind, f.Highest, number(f.Q))) {
			t.Errorf("the page lacks %q, of the kind %s", f.Term, f.Kind)
		}
	}
	for query, own := range must(explain.Nearest(t.Context(), set.Subset([]int{0, 1, 2}), set, seq.Indices(set.Len()), 3, func(a, b int) bool { return a == b })) {
		if got := r.shown().Neighbours[query]; !slices.EqualFunc(got, own, func(a [2]number, b explain.Neighbour) bool { return int(a[0]) == b.Row }) {
			t.Errorf("item %d has the neighbours %v, want %v", query, got, own)
		}
	}
}

func TestWhatIsReferredToIsListedOrQuoted(t *testing.T) {
	for _, noText := range []bool{false, true} {
		r := reportOn(t, demoModel(), edited(320, unseen), Options{ListBytes: 60 << 10, NoText: noText})
		known, referred := map[int]bool{}, seq.Map(slices.Concat(r.shown().People.Axes[0].Higher[:]...), func(d annotators.Difference) int { return d.Row })
		for _, row := range rowsOf(t, r) {
			for _, response := range row.Responses {
				known[response.Item] = true
			}
		}
		for _, neighbours := range r.shown().Neighbours {
			referred = append(referred, seq.Map(neighbours, func(n [2]number) int { return int(n[0]) })...)
		}
		for _, i := range referred {
			if _, quoted := r.shown().Quotes[i]; quoted == known[i] {
				t.Errorf("item %d is listed and quoted, or neither", i)
			}
		}
		if len(r.shown().Quotes) == 0 || (r.shown().Themes == nil) != noText {
			t.Errorf("with NoText %t: %d quotes, and the glossary %v", noText, len(r.shown().Quotes), r.shown().Themes)
		}
		if noText {
			wantAbsent(t, r, slices.Concat(seq.Map(demoPanel().Items[:320], func(item data.Item) []string { return []string{item.Prompt, item.Response + `"`} })...)...)
		}
	}
}

func TestPeopleWithoutViewsGetNoAxesCampsOrThemes(t *testing.T) {
	p, _ := simulate.People(simulate.Config{Items: 200, Dim: 4, Ratings: 8}, simulate.Crowd{People: 30, Habits: 1})
	for i := range p.Items {
		p.Items[i].Response = demoPanel().Items[i].Response
	}
	r := reportOn(t, fit(p, quick), p, Options{})
	f := r.shown()
	found := seq.Count(f.Themes, func(t themeTable) bool {
		return t.Thing == "term" && slices.ContainsFunc(t.Findings, explain.Finding.Found)
	})
	if len(f.People.Camps)+len(f.People.Axes)+found > 0 || f.People.Map.Planes[0].Axes[0] != "offset" {
		t.Errorf("found %s, and terms for %d questions", literal(f.People.Camps), found)
	}
	wantIn(t, strings.Join(r.view("people").Answer, " "), "not shown to differ in viewpoint")
}

func TestBriefsTellTextsApart(t *testing.T) {
	for _, word := range []string{"word ", "字", "कि"} {
		filler := strings.Repeat(word, 90)
		texts := []string{"short", filler, filler + "apples" + filler + "1", filler + "apples" + filler + "2", filler + "pears" + filler + "1", filler + "pears" + filler + "2"}
		all, seen := forks(texts), map[string]bool{}
		for _, text := range texts[1:] {
			brief := all[text].brief(text)
			if seen[brief] || brief == "" || len([]rune(brief)) > 2*briefWidth || strings.ToValidUTF8(brief, "") != brief || strings.Contains(brief, " ि") {
				t.Errorf("the brief %q is empty, long, broken or another's", brief)
			}
			seen[brief] = true
		}
		if brief := all["short"].brief("short"); brief != "" {
			t.Errorf("a text like no other has the brief %q", brief)
		}
	}
}
