package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/seq"
)

// A ridge regression is least squares with a further row for each penalty, which QR solves without normal equations.
func TestRidgeMatchesLeastSquaresWithPenaltyRows(t *testing.T) {
	const n, width = 40, 4
	random, penalties := rand.New(rand.NewPCG(1, 2)), []float64{3, 0.5, 0, 20}
	design, targets := mat.NewDense(n+width, width, nil), mat.NewVecDense(n+width, nil)
	kept, dropped := NewRidge(width), NewRidge(width)
	for i := range n + 10 {
		x, y, weight := seq.Of(width, func(int) float64 { return random.NormFloat64() }), random.NormFloat64(), random.ExpFloat64()
		if i >= n {
			dropped.Add(x, y, weight)
			continue
		}
		kept.Add(x, y, weight)
		floats.ScaleTo(design.RawRowView(i), math.Sqrt(weight), x)
		targets.SetVec(i, math.Sqrt(weight)*y)
	}
	data := design.Slice(0, n, 0, width)
	if want := math.Pow(mat.Norm(data, 2), 2); math.Abs(kept.Trace()-want) > 1e-9 {
		t.Errorf("the trace is %v, want %v", kept.Trace(), want)
	}
	for k, penalty := range penalties {
		design.Set(n+k, k, math.Sqrt(penalty))
	}
	var want, residuals mat.VecDense
	if err := want.SolveVec(design, targets); err != nil {
		t.Fatal(err)
	}
	fit := kept.Plus(1, dropped).Plus(-1, dropped).Solve(penalties...)
	if !floats.EqualApprox(fit.Slopes, want.RawVector().Data, 1e-10) {
		t.Errorf("the slopes are %v, want %v", fit.Slopes, want.RawVector().Data)
	}
	residuals.MulVec(data, &want)
	residuals.SubVec(&residuals, targets.SliceVec(0, n))
	if gain := mat.Dot(targets, targets) - mat.Dot(&residuals, &residuals); math.Abs(kept.Gain(fit.Slopes)-gain) > 1e-9 {
		t.Errorf("the gain is %v, want %v", kept.Gain(fit.Slopes), gain)
	}
	var gram mat.Dense
	gram.Mul(design.T(), design)
	if got := fit.Divide(&gram); !mat.EqualApprox(got, mat.NewDiagDense(width, []float64{1, 1, 1, 1}), 1e-10) {
		t.Errorf("the matrix over itself is %v", mat.Formatted(got))
	}
	if want := math.Log(mat.Det(&gram)); math.Abs(fit.LogDet()-want) > 1e-9 {
		t.Errorf("the log-determinant is %v, want %v", fit.LogDet(), want)
	}
}

func TestRidgeOfEqualColumns(t *testing.T) {
	r := NewRidge(2)
	r.Add([]float64{1, 1}, 6, 1)
	if got := r.Solve(0).Slopes; !floats.Equal(got, []float64{0, 0}) {
		t.Errorf("singular equations give %v", got)
	}
	if got := r.Solve(1).Slopes; !floats.EqualApprox(got, []float64{2, 2}, 1e-12) {
		t.Errorf("with a penalty they give %v", got)
	}
}
