package seq

import (
	"slices"
	"testing"
)

func TestLoops(t *testing.T) {
	odd := func(i int) bool { return i%2 == 1 }
	if got := Pick([]string{"a", "b", "c", "d"}, Where(4, odd)); !slices.Equal(got, []string{"b", "d"}) {
		t.Errorf("picked %q", got)
	}
	if got := Count(Indices(7), odd); got != 3 {
		t.Errorf("counted %d", got)
	}
	if Where(1, odd) != nil || Map(nil, odd) == nil {
		t.Error("an empty Where must be nil, and an empty Map must not")
	}
}

func TestForest(t *testing.T) {
	f := NewForest(5)
	f[0], f[1], f[2] = 1, 2, 3
	if got := Of(5, f.Root); !slices.Equal(got, []int{3, 3, 3, 3, 4}) {
		t.Errorf("the roots are %v", got)
	}
}
