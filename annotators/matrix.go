package annotators

import "pluralrm/internal/head"

// A sweep solves a system of a few unknowns for every subject and person, where
// a call into gonum would cost more than the work. Matrices are row after row.

const widest = head.FirstAxis + head.MaxAxes

type (
	vector [widest]float64
	square [widest * widest]float64
)

// invert replaces a positive definite n x n matrix by its inverse, and returns its determinant.
func invert(a []float64, n int) (determinant float64) {
	var half triangle
	for k := range n {
		copy(half[corner(k)-k:], a[k*n:][:k+1])
	}
	determinant = half.invert(n)
	half.unpack(a, n)
	return determinant
}

func dot(x, y []float64) (sum float64) {
	y = y[:len(x)]
	for k, v := range x {
		sum += v * y[k]
	}
	return sum
}

// apply sets dst to a·x and returns it.
func apply(dst, a, x []float64) []float64 {
	dst = dst[:len(x)]
	for k := range dst {
		dst[k] = dot(x, a[k*len(x):])
	}
	return dst
}

// addOuter adds weight·x·xᵀ to a.
func addOuter(a []float64, weight float64, x []float64) {
	for k, v := range x {
		row, scale := a[k*len(x):][:len(x)], weight*v
		for j, w := range x {
			row[j] += scale * w
		}
	}
}

func diagonal(values ...float64) []float64 {
	a := make([]float64, len(values)*len(values))
	for k, v := range values {
		a[k*(len(values)+1)] = v
	}
	return a
}
