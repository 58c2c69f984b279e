package stats

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Ridge holds the normal equations of a weighted linear regression, XᵀWX and
// XᵀWy. They are sums over the observations, so a fold can be added or taken out.
type Ridge struct {
	gram   *mat.Dense
	moment []float64
}

// NewRidge returns the equations of no observations of so many predictors.
func NewRidge(width int) Ridge {
	return Ridge{mat.NewDense(width, width, nil), make([]float64, width)}
}

// Add counts an observation.
func (r Ridge) Add(x []float64, y, weight float64) {
	for k, v := range x {
		floats.AddScaled(r.gram.RawRowView(k), weight*v, x)
	}
	floats.AddScaled(r.moment, weight*y, x)
}

// Plus returns the equations of r's observations and other's, whose weights are
// multiplied by factor. A factor of -1 takes them out.
func (r Ridge) Plus(factor float64, other Ridge) Ridge {
	sum := NewRidge(len(r.moment))
	floats.AddScaledTo(sum.gram.RawMatrix().Data, r.gram.RawMatrix().Data, factor, other.gram.RawMatrix().Data)
	floats.AddScaledTo(sum.moment, r.moment, factor, other.moment)
	return sum
}

// Trace is the weighted sum of the squares of all predictors, which gives a penalty its scale.
func (r Ridge) Trace() float64 { return mat.Trace(r.gram) }

// Gain is how far some slopes lower the weighted sum of squared errors from that of no slopes.
func (r Ridge) Gain(slopes []float64) float64 {
	b := mat.NewVecDense(len(slopes), slopes)
	return 2*floats.Dot(slopes, r.moment) - mat.Inner(b, r.gram, b)
}

// A RidgeFit minimises the weighted squared errors plus Σ penalty·slope².
type RidgeFit struct {
	// Slopes are zero if the equations are singular.
	Slopes []float64
	factor *mat.LU
}

// Solve takes one penalty for all slopes, or one for each.
func (r Ridge) Solve(penalties ...float64) RidgeFit {
	width, penalised := len(r.moment), mat.DenseCopyOf(r.gram)
	for k := range width {
		penalised.RawRowView(k)[k] += penalties[k%len(penalties)]
	}
	fit := RidgeFit{factor: &mat.LU{}}
	fit.factor.Factorize(penalised)
	fit.Slopes = fit.Divide(mat.NewVecDense(width, r.moment)).RawMatrix().Data
	return fit
}

// Divide returns (XᵀWX + penalties)⁻¹·b, or zeros if there is no such inverse.
func (f RidgeFit) Divide(b mat.Matrix) *mat.Dense {
	rows, columns := b.Dims()
	quotient := mat.NewDense(rows, columns, nil)
	if f.factor.SolveTo(quotient, false, b) != nil || floats.HasNaN(quotient.RawMatrix().Data) {
		quotient.Zero()
	}
	return quotient
}

// LogDet is the logarithm of the determinant of XᵀWX + penalties.
func (f RidgeFit) LogDet() float64 {
	logarithm, _ := f.factor.LogDet()
	return logarithm
}
