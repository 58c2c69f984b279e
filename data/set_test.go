package data

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

func TestPlaceIsUniformAndFollowsThePrompt(t *testing.T) {
	const n = 4000
	asInts, asText := make([]Item, n), make([]Item, n)
	for i := range n {
		asInts[i].PromptID, asText[n-1-i].PromptID = IntID(int64(i/2)), TextID(fmt.Sprintf("%d.0", i/2))
	}
	ints, grown := must(New(asInts[:n/2])), must(New(asText))
	var quarters [4][4]int // by two seeds
	for i := range n / 2 {
		if p := ints.Place(i, 1); p != ints.Place(i^1, 1) || p != grown.Place(n-1-i, 1) {
			t.Fatalf("item %d's place depends on more than its prompt", i)
		}
		quarters[int(4*grown.Place(2*i, 1))][int(4*grown.Place(2*i, 2))]++
	}
	chiSquare, expected := 0.0, float64(n/2)/16
	for _, row := range quarters {
		for _, count := range row {
			chiSquare += (float64(count) - expected) * (float64(count) - expected) / expected
		}
	}
	if chiSquare > 37.7 { // the 99.9th percentile at 15 degrees of freedom
		t.Errorf("places under two seeds are not uniform and independent: %v", quarters)
	}
}

func TestASubsetIsTheSetOfItsItems(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	items := randomItems(random, 30, 3)
	rows := random.Perm(30)[:10]
	whole := must(New(items, Vote{A: rows[9], B: rows[2], Share: 1}, Vote{A: rows[9], B: rows[1]}))
	view := whole.Subset(rows).Subset([]int{2, 5, 9})
	if err := view.Close(); err != nil {
		t.Fatal(err)
	}
	sameContent(t, view, must(New([]Item{items[rows[2]], items[rows[5]], items[rows[9]]}, Vote{A: 2, B: 0, Share: 1})))
	if n := whole.Subset(nil).Len(); n != 0 {
		t.Errorf("an empty subset has %d items", n)
	}
}

func TestFingerprintSeesWhatTrainingSees(t *testing.T) {
	fingerprint := func(change func(*Item), votes ...Vote) string {
		items := fixtureItems()
		change(&items[3])
		return must(New(items, votes...)).Fingerprint()
	}
	base := fingerprint(func(*Item) {})
	for name, change := range map[string]func(*Item){
		"id":        func(i *Item) { i.ID = TextID("x") },
		"prompt":    func(i *Item) { i.PromptID = TextID("x") },
		"embedding": func(i *Item) { i.Embedding[3] = math.Nextafter32(i.Embedding[3], 0) },
		"score":     func(i *Item) { i.Ratings[0].Score++ },
		"groups":    func(i *Item) { i.Ratings[0].Group, i.Ratings[1].Group = i.Ratings[1].Group, i.Ratings[0].Group },
		"repeats":   func(i *Item) { i.Ratings = append(i.Ratings, i.Ratings[0], i.Ratings[0]) },
	} {
		if fingerprint(change) == base {
			t.Errorf("a change of %s went unseen", name)
		}
	}
	if fingerprint(func(*Item) {}, Vote{B: 1}) == base {
		t.Error("a vote went unseen")
	}
	if fingerprint(func(i *Item) {
		i.ID, i.Response, i.Ratings = TextID("3.0"), "text", append(i.Ratings, Rating{Score: math.NaN()})
		slices.Reverse(i.Ratings)
	}) != base {
		t.Error("the fingerprint depends on how the data was saved")
	}
}

func TestNewRefusesBadItems(t *testing.T) {
	inf := math.Inf(1)
	for want, items := range map[string][]Item{
		"no items":           nil,
		"item 0's has 1":     {{Embedding: []float32{1}}, {}},
		"must be finite":     {{Embedding: []float32{float32(inf)}}},
		"have the same id":   {{ID: TextID("1")}, {}},
		"the score +Inf is ": {{Ratings: []Rating{{Score: inf}}}},
	} {
		if _, err := New(items); !fault.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Among this many ids, some share a slot of the index.
func TestManyIDsOfBothKindsStayApart(t *testing.T) {
	b := newBuilder(0)
	idAt := func(i int) ID {
		if i%2 == 0 {
			return TextID(fmt.Sprint("x", i))
		}
		return IntID(int64(i))
	}
	const n = 200_000
	for i := range n {
		must(0, b.addItem(&Item{ID: idAt(i), PromptID: idAt(i + 1)}, vectors.Place{}))
	}
	moved := 0
	for i := range n {
		item, slot, found := b.find(TextID(idAt(i).String()))
		if !found || item != i || b.ids.at(i) != idAt(i) || b.promptIDs.at(i) != idAt(i+1) {
			t.Fatalf("item %d was found as %d, with the id %v", i, item, b.ids.at(i))
		}
		if slot != uint32(xxh3.HashString(idAt(i).Key())) {
			moved++
		}
	}
	if moved == 0 {
		t.Error("no two ids shared a slot")
	}
}
