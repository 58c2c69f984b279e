package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/internal/seq"
)

// StudentQuantile is the quantile of Student's t. Below one degree of freedom it is that of one.
func StudentQuantile(p, freedom float64) float64 {
	if freedom > 1e4 {
		return NormalQuantile(p)
	}
	return distuv.StudentsT{Sigma: 1, Nu: max(1, freedom)}.Quantile(p)
}

// StudentTail is the chance that Student's t is above x.
func StudentTail(x, freedom float64) float64 {
	if freedom > 1e4 {
		return NormalCDF(-x)
	}
	return distuv.StudentsT{Sigma: 1, Nu: max(1, freedom)}.CDF(-x)
}

// StandardError is the cluster-robust one of an estimate, given the part of its
// error that each independent cluster would cause. It is NaN below two clusters.
func StandardError(influences []float64) float64 {
	n := float64(len(influences))
	if n < 2 {
		return math.NaN()
	}
	return floats.Norm(influences, 2) * math.Sqrt(n/(n-1))
}

// Margin is half of the 95% interval that goes with StandardError.
func Margin(influences []float64) float64 {
	return StudentQuantile(0.975, float64(len(influences)-1)) * StandardError(influences)
}

// Unskew returns the normal deviate that is as rare as a standardised sum of z
// with the given skewness, by Wilson and Hilferty's cube root. It lengthens a
// tail and never shortens one.
func Unskew(z, skewness float64) float64 {
	if z < 0 {
		return -Unskew(-z, -skewness)
	}
	if !(skewness > 1e-6) {
		return z
	}
	return min(z, 6/skewness*(math.Cbrt(1+skewness*z/2)-1)+skewness/6)
}

// FalseDiscoveries returns the q values of Benjamini and Hochberg (1995). A NaN is no test.
func FalseDiscoveries(p []float64) []float64 {
	q := slices.Clone(p)
	tests := seq.Where(len(p), func(j int) bool { return !math.IsNaN(p[j]) })
	values, least := seq.Pick(p, tests), 1.0
	for rank, j := range slices.Backward(Order(values)) {
		least = min(least, values[j]*float64(len(values))/float64(rank+1))
		q[tests[j]] = least
	}
	return q
}

// A Spread is an unbiased estimate of a variance between groups, which is a
// square and cannot be negative. Its own variance grows with its true value,
// and it is skewed like a noncentral chi-square.
type Spread struct {
	Value float64
	// Sources are the independent parts of its sampling variance.
	Sources []Source
	// Bar is the value that chance passes one time in twenty when the truth is
	// zero, and Chance is what was subtracted to remove the bias.
	Bar, Chance float64
}

// A Source adds Floor + Slope·truth to the variance of a Spread. It is known to
// Freedom degrees of freedom.
type Source struct{ Floor, Slope, Freedom float64 }

// Interval is a 95% interval, taken on the square root, where the variance is
// constant. Low is above zero exactly when Value is above Bar, and High never
// falls below what an estimate of zero gives.
func (s Spread) Interval() (low, high float64) {
	value := max(0, s.Value)
	var square, shift, turn float64
	for _, source := range s.Sources {
		t := StudentQuantile(0.975, source.Freedom)
		square += t * t * (source.Floor + source.Slope*value)
		shift, turn = shift+(t*t+1)*source.Slope/4, turn+t*t*source.Slope/2
	}
	half := math.Sqrt(square)
	if high = value + half + shift; s.Value <= s.Bar || s.Value <= 0 {
		return min(s.Value, s.Value-s.Bar), high
	}
	if turn < half { // or the root's own lower bound is below zero
		low = min(value, value-half+shift)
	}
	// Just past the bar, the bound grows from zero as the roots draw apart.
	root := math.Sqrt(value+s.Chance) - math.Sqrt(max(0, s.Bar)+s.Chance)
	return max(low, min(root*root, value/10)), high
}
