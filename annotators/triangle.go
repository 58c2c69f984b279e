package annotators

// A triangle is the lower half of a symmetric matrix, row after row, so that no
// element's index depends on the size. Its methods work on the first n rows. They
// run for every judgement in every sweep, and are spelled out because loops of
// two or three turns cost several times their arithmetic.
type triangle [widest * (widest + 1) / 2]float64

// corner is the index of row k's element on the diagonal.
func corner(k int) int { return k * (k + 3) / 2 }

// addOuter adds weight·x·xᵀ.
func (t *triangle) addOuter(weight float64, x *vector, n int) {
	switch n {
	case 6:
		s := weight * x[5]
		t[15], t[16], t[17], t[18], t[19], t[20] = t[15]+s*x[0], t[16]+s*x[1], t[17]+s*x[2], t[18]+s*x[3], t[19]+s*x[4], t[20]+s*x[5]
		fallthrough
	case 5:
		s := weight * x[4]
		t[10], t[11], t[12], t[13], t[14] = t[10]+s*x[0], t[11]+s*x[1], t[12]+s*x[2], t[13]+s*x[3], t[14]+s*x[4]
		fallthrough
	case 4:
		s := weight * x[3]
		t[6], t[7], t[8], t[9] = t[6]+s*x[0], t[7]+s*x[1], t[8]+s*x[2], t[9]+s*x[3]
		fallthrough
	case 3:
		s := weight * x[2]
		t[3], t[4], t[5] = t[3]+s*x[0], t[4]+s*x[1], t[5]+s*x[2]
		fallthrough
	case 2:
		s := weight * x[1]
		t[1], t[2] = t[1]+s*x[0], t[2]+s*x[1]
		fallthrough
	case 1:
		t[0] += weight * x[0] * x[0]
	}
}

// times sets dst to t·x and returns x·t·x, for n up to 5.
func (t *triangle) times(dst, x *vector, n int) (form float64) {
	var a, b, c, d, e float64
	switch n {
	case 5:
		a, b, c, d = t[10]*x[4], t[11]*x[4], t[12]*x[4], t[13]*x[4]
		e = t[10]*x[0] + t[11]*x[1] + t[12]*x[2] + t[13]*x[3] + t[14]*x[4]
		form = e * x[4]
		fallthrough
	case 4:
		a, b, c, d = a+t[6]*x[3], b+t[7]*x[3], c+t[8]*x[3], d+t[6]*x[0]+t[7]*x[1]+t[8]*x[2]+t[9]*x[3]
		form += d * x[3]
		fallthrough
	case 3:
		a, b, c = a+t[3]*x[2], b+t[4]*x[2], c+t[3]*x[0]+t[4]*x[1]+t[5]*x[2]
		form += c * x[2]
		fallthrough
	case 2:
		a, b = a+t[1]*x[1], b+t[1]*x[0]+t[2]*x[1]
		form += b * x[1]
		fallthrough
	case 1:
		a += t[0] * x[0]
		form += a * x[0]
	}
	dst[0], dst[1], dst[2], dst[3], dst[4] = a, b, c, d, e
	return form
}

// invert replaces a positive definite matrix by its inverse, bordering it by a row
// at a time, and returns its determinant.
func (t *triangle) invert(n int) (determinant float64) {
	determinant, t[0] = t[0], 1/t[0]
	for k := 1; k < n; k++ {
		var u vector
		row := (*vector)(t[corner(k)-k:])
		s := 1 / max(row[k]-t.times(&u, row, k), 1e-300)
		t.addOuter(s, &u, k)
		for j := range k {
			row[j] = -s * u[j]
		}
		row[k], determinant = s, determinant/s
	}
	return determinant
}

// unpack sets a, which is n x n, to the whole matrix.
func (t *triangle) unpack(a []float64, n int) {
	for k := range n {
		for j := range n {
			a[k*n+j] = t[corner(max(j, k))-max(j, k)+min(j, k)]
		}
	}
}
