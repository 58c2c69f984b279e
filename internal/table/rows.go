package table

// Append adds a row of src, which must have c's type. A null row gets the zero
// value, so equal rows leave equal columns.
func (c *Column) Append(src *Column, row int) {
	if src.IsNull(row) {
		c.AppendNull()
		return
	}
	switch c.Kind {
	case Float:
		c.Floats = append(c.Floats, src.Floats[row])
	case Int:
		c.Ints = append(c.Ints, src.Ints[row])
	case Bool:
		c.Bools = append(c.Bools, src.Bools[row])
	case Vector:
		c.Vectors = append(c.Vectors, src.Vector(row)...)
	default:
		c.Texts = append(c.Texts, src.Texts[row])
	}
	if c.Null != nil {
		c.Null = append(c.Null, false)
	}
}

// AppendNull adds a row without a value.
func (c *Column) AppendNull() {
	if c.Null == nil {
		c.Null = make([]bool, c.Len())
	}
	c.addBytes("")
	c.Null = append(c.Null, true)
}

// Size returns about how many bytes a row takes in memory.
func (c *Column) Size(row int) int {
	switch c.Kind {
	case Bool:
		return 1
	case Vector:
		return 4 * c.Width
	case Text, Opaque:
		if c.IsNull(row) {
			return 16
		}
		return 16 + len(c.Texts[row])
	default:
		return 8
	}
}

// Slice returns the rows from one index up to another, sharing c's memory.
func (c *Column) Slice(from, to int) Column {
	part := c.Empty()
	switch c.Kind {
	case Float:
		part.Floats = c.Floats[from:to:to]
	case Int:
		part.Ints = c.Ints[from:to:to]
	case Bool:
		part.Bools = c.Bools[from:to:to]
	case Vector:
		part.Vectors = c.Vectors[from*c.Width : to*c.Width : to*c.Width]
	default:
		part.Texts = c.Texts[from:to:to]
	}
	if c.Null != nil {
		part.Null = c.Null[from:to:to]
	}
	return part
}

// Pick returns a copy of some rows.
func (c *Column) Pick(rows []int) Column {
	picked := c.Empty()
	for _, row := range rows {
		picked.Append(c, row)
	}
	return picked
}
