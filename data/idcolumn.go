package data

// idColumn holds IDs, none of them zero, in a quarter to half the memory of a
// slice of them. A row is an integer where it has no text.
type idColumn struct {
	n     int
	texts []string // nil until an ID is text
	ints  []int64  // nil until an ID is an integer
}

func (c *idColumn) append(id ID) {
	if id.isInt && c.ints == nil {
		c.ints = make([]int64, c.n, c.n+1)
	}
	if c.ints != nil {
		c.ints = append(c.ints, id.n)
	}
	c.texts = appendText(c.texts, c.n, id.text)
	c.n++
}

func (c *idColumn) at(i int) ID {
	if text := textAt(c.texts, i); text != "" {
		return TextID(text)
	}
	return IntID(c.ints[i])
}
