package vectors

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestHalfMatchesItsDefinition(t *testing.T) {
	for h := range 1 << 16 {
		exponent, fraction := h>>10&31, float64(h&1023)/1024
		want := math.Ldexp(1+fraction, exponent-15)
		switch {
		case exponent == 0:
			want = math.Ldexp(fraction, -14)
		case exponent == 31 && fraction == 0:
			want = math.Inf(1)
		case exponent == 31:
			want = math.NaN()
		}
		if h>>15 == 1 {
			want = -want
		}
		if got := float64(halves()[h]); got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
			t.Fatalf("half(%#x) = %v, want %v", h, got, want)
		}
	}
}

func TestNonFiniteAtEveryPlaceAndAlignment(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for n := range 70 {
		fenced := slices.Repeat([]float32{nan}, n+8)
		v := fenced[1+n%4:][:n]
		for i := range v {
			v[i] = []float32{math.MaxFloat32, -math.MaxFloat32, 1e-45, 0}[i%4]
		}
		if NonFinite(v) != -1 {
			t.Fatalf("%d finite values were not all passed", n)
		}
		for i, was := range v {
			v[i] = []float32{nan, inf, -inf}[i%3]
			if got := NonFinite(v); got != i {
				t.Fatalf("value %d of %d is %v: got %d", i, n, v[i], got)
			}
			v[i] = was
		}
	}
}

func TestStoreGivesTheSameRowsAtAnyBudget(t *testing.T) {
	const dim, rows = 3, 40
	values := make([]float32, dim*rows)
	for i := range values {
		values[i] = float32(i)
	}
	input := filepath.Join(t.TempDir(), "input")
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	for _, budget := range []int64{0, 12, 200, 400, 1 << 20} {
		if err := os.WriteFile(input, Bytes(values), 0o600); err != nil {
			t.Fatal(err)
		}
		s := NewStore(dim, budget)
		// Every fourth row is skipped, and the others alternate in runs
		// between the input and nowhere.
		var want [][]float32
		for i := range rows {
			place := Place{Path: input}.After(i * dim)
			if i/6%2 == 1 {
				place = Place{}
			}
			if i%4 != 3 {
				want = append(want, values[i*dim:][:dim])
				check(t, s.Append(want[len(want)-1], place))
			}
		}
		check(t, s.Flush())
		got := make([]float32, dim)
		for i := range slices.Backward(want) {
			if check(t, s.Row(got, i)); !slices.Equal(got, want[i]) {
				t.Fatalf("budget %d, row %d: got %v, want %v", budget, i, got, want[i])
			}
		}
		if allocs := testing.AllocsPerRun(10, func() { _ = s.Row(got, 5) }); allocs > 0 {
			t.Errorf("budget %d: Row allocates %v times", budget, allocs)
		}
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("budget %d: a kill would leave %v behind", budget, left)
		}
		check(t, os.WriteFile(input, make([]byte, 4*len(values)), 0o600))
		if err := s.Row(got, 1); (budget < 12*30) != (err != nil && strings.Contains(err.Error(), "has changed")) {
			t.Errorf("budget %d, after the input changed: %v", budget, err)
		}
		if check(t, s.Close()); s.Row(got, 0) == nil {
			t.Error("a closed store gave a row")
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
