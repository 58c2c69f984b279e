package stats

import (
	"math"
	"slices"
)

// Moments summarise some ratings. The zero value holds none.
type Moments struct {
	N       float64 // how many, or their total weight
	Mean    float64
	Squares float64 // sum of squared deviations from Mean
}

// Add counts y with a weight, by West's (1979) update.
func (m *Moments) Add(y, weight float64) {
	if weight == 0 {
		return
	}
	m.N += weight
	delta := y - m.Mean
	m.Mean += delta * (weight / m.N)
	m.Squares += weight * delta * (y - m.Mean)
}

// Summarise returns the moments of ys. It adds them in rising order, so that
// the same ratings give the same bits in whatever order a file lists them.
func Summarise(ys []float64) Moments {
	var small [64]float64
	sorted := append(small[:0], ys...)
	slices.Sort(sorted)
	var m Moments
	for _, y := range sorted {
		m.Add(y, 1)
	}
	return m
}

// Variance divides by N-1, and is NaN below two ratings.
func (m Moments) Variance() float64 {
	if m.N < 2 {
		return math.NaN()
	}
	return m.Squares / (m.N - 1)
}

// Error is the sum of the squared differences between the ratings and mean.
func (m Moments) Error(mean float64) float64 {
	return m.Squares + m.N*(m.Mean-mean)*(m.Mean-mean)
}

// NLL is the sum over the ratings of -log Normal(y; mean, variance).
func (m Moments) NLL(mean, variance float64) float64 {
	return 0.5 * (m.N*math.Log(2*math.Pi*variance) + m.Error(mean)/variance)
}

// Indicator is 1 for true and 0 for false.
func Indicator(b bool) float64 {
	n := 0 // an integer is set without a branch
	if b {
		n = 1
	}
	return float64(n)
}

// NormalCDF is the standard normal distribution function.
func NormalCDF(z float64) float64 { return 0.5 * math.Erfc(-z/math.Sqrt2) }

// NormalQuantile is the inverse of NormalCDF.
func NormalQuantile(p float64) float64 { return math.Sqrt2 * math.Erfinv(2*p-1) }

// Hash mixes its arguments into 64 well-spread bits (SplitMix64's finaliser).
func Hash(values ...uint64) uint64 {
	var h uint64
	for _, v := range values {
		h = (h ^ v) + 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}
