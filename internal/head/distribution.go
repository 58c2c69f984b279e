package head

// Signature places an embedding relative to the training embeddings.
type Signature struct {
	// Length is the squared length of the raw embedding. It tells normalised
	// vectors from raw ones.
	Length float64 `json:"length"`
	// Distance is the squared length of the standardised embedding.
	Distance float64 `json:"distance"`
	// Residual is Distance less the squared coordinates in Basis, and Share is
	// their ratio. They tell a direction in which training embeddings hardly vary.
	Residual float64 `json:"residual"`
	Share    float64 `json:"share"`
}

// Bounds limit the signatures of embeddings like the training ones.
type Bounds struct {
	MinLength float64   `json:"min_length"`
	Max       Signature `json:"max"`
}

// Holds reports whether s is within the bounds. A NaN is not.
func (b Bounds) Holds(s Signature) bool {
	return s.Length >= b.MinLength && s.Length <= b.Max.Length &&
		s.Distance <= b.Max.Distance && s.Residual <= b.Max.Residual && s.Share <= b.Max.Share
}

// Foreign reports whether s lies so far out that no text, however odd, explains
// it: the embedding is another model's, or is normalised otherwise.
func (b Bounds) Foreign(s Signature) bool {
	const far = 20 // junk reaches about 5 times the bound, and another encoder about 100
	return s.Length < b.MinLength || s.Length > b.Max.Length || s.Distance > far*b.Max.Distance
}

// NewSignature combines the sums of squares of a raw and a standardised
// embedding with the latter's coordinates in the basis.
func NewSignature(rawSquares, squares float32, coordinates []float32) Signature {
	s := Signature{Length: float64(rawSquares), Distance: float64(squares), Residual: float64(squares)}
	for _, c := range coordinates {
		s.Residual -= float64(c) * float64(c)
	}
	// Rounding leaves a residual of either sign where the basis spans everything.
	s.Residual = max(s.Residual, 1e-3*s.Distance)
	if s.Distance > 0 {
		s.Share = s.Residual / s.Distance
	}
	return s
}
