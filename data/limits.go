package data

// The limits on input, set well above real use. The limits on a line, a header
// and a record batch stand beside the readers that hold them.
const (
	maxDim            = 1 << 16
	maxRatingsPerItem = 1_000_000
	maxCounted        = 100_000_000 // ratings that counts stand for
	bytesPerRating    = 400         // what a command may need for each, so that less memory allows fewer
	maxGroups         = 4096
	// Scores are squared and summed in float32 when a head is trained.
	maxScore = 1e15
)
