package head

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/internal/seq"
)

func randomSketch(random *rand.Rand, length int) []float32 {
	return seq.Of(length, func(int) float32 { return float32(100 * random.NormFloat64()) })
}

func jitter(random *rand.Rand, sketch []float32, deviation float64) []float32 {
	return seq.Map(sketch, func(v float32) float32 { return v + float32(deviation*random.NormFloat64()) })
}

func TestNearFindsWhatAFullScanFinds(t *testing.T) {
	for _, length := range []int{WordLength, 2 * WordLength} {
		random, found := rand.New(rand.NewPCG(1, 2)), 0
		centres := seq.Of(40, func(int) []float32 { return randomSketch(random, length) })
		sketches := seq.Of(400, func(i int) []float32 { return jitter(random, centres[i%40], 0.8) })
		slices.SortFunc(sketches, func(a, b []float32) int { return NewMark(a, 0).Compare(NewMark(b, 0)) })
		seen := Seen{Marks: seq.Map(sketches, func(s []float32) Mark { return NewMark(s, 0) })}
		for trial := range 200 {
			query := jitter(random, centres[trial%40], 0.8)
			got := map[int]float64{}
			seen.Near(query, Reach, func(at int, distance float64) { got[at] += distance })
			for at, sketch := range sketches {
				var words [2]float64
				for j, v := range sketch {
					words[j/WordLength] += math.Pow(math.Remainder(float64(query[j])-math.Round(float64(v)), period), 2)
				}
				if distance, near := got[at]; near != (max(words[0], words[1]) <= Reach) || near && math.Abs(distance-words[0]-words[1]) > 1e-9 {
					t.Fatalf("a mark whose words are %v away: found %v, at %v", words, near, distance)
				}
			}
			found += len(got)
		}
		if found < 400 || found > 1600 {
			t.Errorf("%d of 2,000 neighbours are within reach, which tests only one side of it", found)
		}
	}
}

func TestAnItemKeepsItsFoldThroughNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sketches := seq.Of(600, func(int) []float32 { return randomSketch(random, WordLength) })
	fold := func(i int) int8 { return int8(i%6) + NoFold }
	seen := Seen{Marks: seq.Of(500, func(i int) Mark { return NewMark(sketches[i], fold(i)) })}
	seen.Marks = append(seen.Marks, NewMark(sketches[1], fold(2)))
	slices.SortFunc(seen.Marks, Mark.Compare)
	for i, sketch := range sketches {
		want := fold(i)
		if i == 1 { // it has a copy in another fold, so every fold model trained on it
			want = NoFold
		} else if i >= 500 {
			want = EveryFold
		}
		if got := seen.FoldOf(jitter(random, sketch, 0.5)); got != want {
			t.Errorf("item %d is in fold %d, want %d", i, got, want)
		}
	}
	if sketches[2][0] = float32(math.NaN()); seen.FoldOf(sketches[2]) != EveryFold {
		t.Error("a sketch with a NaN matches")
	}
}

// A ball of eight dimensions has the volume π⁴r⁸/24.
func TestTheChanceOfAMatchIsTheVolumeWithinReach(t *testing.T) {
	seen := Seen{Sketch: NewLinear(WordLength, 1), Marks: make([]Mark, 1000)}
	closeTo(t, "the chance over that volume", seen.Chance()/(1000*math.Pow(math.Pi*Reach/(period*period), 4)/24), 1, 0.01)
}

func TestHashesSpeakOnlyForTheirPartOfTheItems(t *testing.T) {
	items := seq.Of(2*HashLimit, func(i int) []float32 { return []float32{float32(i), 1} })
	seen := Seen{Hashes: slices.Sorted(slices.Values(seq.Map(items, HashEmbedding)))[:HashLimit]}
	for _, x := range items {
		if saw, known := seen.Hashed(x); saw != known {
			t.Fatalf("the training item %v: seen %v, known %v", x, saw, known)
		}
	}
	seen.Hashes = seen.Hashes[:10]
	if saw, known := seen.Hashed([]float32{0.5, 1}); saw || !known {
		t.Errorf("a new item among few hashes: seen %v, known %v", saw, known)
	}
}
