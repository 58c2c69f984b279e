package ipcfile

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/data/internal/arrowcell"
	"pluralrm/data/internal/cell"
)

// node is a column, or a part of a nested one, in the current record batch.
type node struct {
	typ        arrow.DataType
	children   []*node
	dictionary *dictionary
	tooNew     bool // typ only stands in for the real type

	length, nulls int64
	buffers       []buffer
}

func (n *node) size() (bytes int64) {
	for i := range n.buffers {
		bytes += n.buffers[i].size()
	}
	for _, child := range n.children {
		bytes += child.size()
	}
	return bytes
}

func (n *node) check(lo, hi int64) error {
	if lo < 0 || lo > hi || hi > n.length || hi-lo > cell.MaxPiece {
		return cell.Damagedf("a list points outside its values")
	}
	return nil
}

// window returns rows lo up to hi as an array whose offsets and indices are all
// checked. Views of text and of lists become plain text and lists.
func (n *node) window(lo, hi int64) (*array.Data, error) {
	if err := n.check(lo, hi); err != nil {
		return nil, err
	}
	if n.tooNew {
		return nil, errors.New("its type is not supported; cast the column to int64, float64 or text")
	}
	rows := int(hi - lo)
	if n.typ.ID() == arrow.NULL {
		return array.NewData(n.typ, rows, []*memory.Buffer{nil}, nil, rows, 0), nil
	}
	var (
		p   parts
		err error
	)
	switch t := n.typ.(type) {
	case *arrow.BooleanType:
		p.buffers = make([][]byte, 1)
		p.buffers[0], err = n.bits(1, lo, hi)
	case arrow.BinaryViewDataType:
		p, err = n.textViews(t, lo, hi)
	case arrow.BinaryDataType:
		p, err = n.text(lo, hi)
	case arrow.FixedWidthDataType: // a dictionary's indices too
		width := int64(t.BitWidth() / 8)
		p.buffers = make([][]byte, 1)
		p.buffers[0], err = n.buffers[1].read(lo*width, (hi-lo)*width, true)
	case *arrow.StructType:
		p, err = n.record(t, lo, hi)
	case arrow.ListLikeType:
		p, err = n.list(t, lo, hi)
	default:
		err = fmt.Errorf("the type %s is not supported; cast the column to a plain type", n.typ)
	}
	if err != nil {
		return nil, err
	}
	return n.assemble(p, lo, hi)
}

// parts is an array without its validity bitmap.
type parts struct {
	typ      arrow.DataType // nil if it is the node's
	buffers  [][]byte
	children []arrow.ArrayData
}

func (n *node) assemble(p parts, lo, hi int64) (*array.Data, error) {
	rows, nulls := int(hi-lo), 0
	buffers := []*memory.Buffer{nil}
	if n.nulls != 0 {
		valid, err := n.bits(0, lo, hi)
		if err != nil {
			return nil, err
		}
		buffers[0], nulls = memory.NewBufferBytes(valid), rows-bitutil.CountSetBits(valid, 0, rows)
	}
	for _, b := range p.buffers {
		buffers = append(buffers, memory.NewBufferBytes(b))
	}
	if p.typ == nil {
		p.typ = n.typ
	}
	if n.dictionary == nil {
		return array.NewData(p.typ, rows, buffers, p.children, nulls, 0), nil
	}
	index := n.typ.(*arrow.DictionaryType).IndexType
	values := n.dictionary.values
	if n.dictionary.err != nil {
		if nulls < rows {
			return nil, n.dictionary.err
		}
		values = array.MakeArrayOfNull(memory.DefaultAllocator, arrow.BinaryTypes.String, 0)
	}
	typ := &arrow.DictionaryType{IndexType: index, ValueType: values.DataType(), Ordered: n.typ.(*arrow.DictionaryType).Ordered}
	data := array.NewDataWithDictionary(typ, rows, buffers, nulls, 0, values.Data().(*array.Data))
	for i, a := 0, array.NewDictionaryData(data); i < rows; i++ {
		if k := a.GetValueIndex(i); a.IsValid(i) && (k < 0 || k >= values.Len()) {
			return nil, cell.Damagedf("an index points outside its dictionary")
		}
	}
	return data, nil
}

// bits returns part of a bitmap, moved to start at bit 0.
func (n *node) bits(buffer int, lo, hi int64) ([]byte, error) {
	if lo == hi {
		return []byte{}, nil
	}
	src, err := n.buffers[buffer].read(lo/8, (hi+7)/8-lo/8, false)
	if err != nil {
		return nil, err
	}
	dst := make([]byte, (hi-lo+7)/8)
	bitutil.CopyBitmap(src, int(lo%8), int(hi-lo), dst, 0)
	return dst, nil
}

func (n *node) offsetWidth() int64 {
	switch n.typ.ID() {
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST, arrow.LARGE_LIST_VIEW:
		return 8
	default:
		return 4
	}
}

// integers returns the offsets or sizes from lo up to hi.
func (n *node) integers(buffer int, lo, hi int64) ([]int64, error) {
	width := n.offsetWidth()
	src, err := n.buffers[buffer].read(lo*width, (hi-lo)*width, false)
	if err != nil {
		return nil, err
	}
	values := make([]int64, hi-lo)
	for i := range values {
		if width == 8 {
			values[i] = int64(le.Uint64(src[8*i:]))
		} else {
			values[i] = int64(int32(le.Uint32(src[4*i:])))
		}
	}
	return values, nil
}

// offsets returns where the rows from lo to hi start, and where the last ends.
func (n *node) offsets(lo, hi int64) ([]int64, error) {
	if lo == hi {
		return []int64{0}, nil
	}
	offsets, err := n.integers(1, lo, hi+1)
	for i, offset := range offsets {
		if offset < 0 || i > 0 && offset < offsets[i-1] {
			return nil, cell.Damagedf("a column's offsets run backwards")
		}
	}
	return offsets, err
}

// rebase encodes offsets so that they start at 0.
func rebase(offsets []int64, width int64) []byte {
	buf := make([]byte, 0, int64(len(offsets))*width)
	for _, offset := range offsets {
		if width == 8 {
			buf = le.AppendUint64(buf, uint64(offset-offsets[0]))
		} else {
			buf = le.AppendUint32(buf, uint32(offset-offsets[0]))
		}
	}
	return buf
}

func (n *node) text(lo, hi int64) (parts, error) {
	offsets, err := n.offsets(lo, hi)
	if err != nil {
		return parts{}, err
	}
	values, err := n.buffers[2].read(offsets[0], offsets[hi-lo]-offsets[0], true)
	return parts{buffers: [][]byte{rebase(offsets, n.offsetWidth()), values}}, err
}

func (n *node) textViews(t arrow.BinaryViewDataType, lo, hi int64) (parts, error) {
	const viewSize, inline = 16, 12
	views, err := n.buffers[1].read(lo*viewSize, (hi-lo)*viewSize, false)
	if err != nil {
		return parts{}, err
	}
	var valid []byte
	if n.nulls != 0 {
		if valid, err = n.bits(0, lo, hi); err != nil {
			return parts{}, err
		}
	}
	offsets, values := make([]int64, 1, hi-lo+1), []byte{}
	for i := range int(hi - lo) {
		view := views[i*viewSize:]
		switch size, buffer := int64(le.Uint32(view)), 2+int(le.Uint32(view[8:])); {
		case valid != nil && !bitutil.BitIsSet(valid, i):
		case size <= inline:
			values = append(values, view[4:4+size]...)
		case buffer >= len(n.buffers) || int64(len(values))+size > cell.MaxPiece:
			return parts{}, cell.Damagedf("a text points outside its column")
		default:
			text, err := n.buffers[buffer].read(int64(le.Uint32(view[12:])), size, false)
			if err != nil {
				return parts{}, err
			}
			values = append(values, text...)
		}
		offsets = append(offsets, int64(len(values)))
	}
	p := parts{typ: arrow.BinaryTypes.Binary, buffers: [][]byte{rebase(offsets, 4), values}}
	if t.IsUtf8() {
		p.typ = arrow.BinaryTypes.String
	}
	return p, nil
}

func (n *node) record(t *arrow.StructType, lo, hi int64) (parts, error) {
	var p parts
	fields := t.Fields()
	for i, child := range n.children {
		data, err := child.window(lo, hi)
		if err != nil {
			return parts{}, err
		}
		fields[i].Type, p.children = data.DataType(), append(p.children, data)
	}
	p.typ = arrow.StructOf(fields...)
	return p, nil
}

func (n *node) list(t arrow.ListLikeType, lo, hi int64) (parts, error) {
	var (
		offsets []int64
		values  arrow.ArrayData
		err     error
	)
	switch t := t.(type) {
	case *arrow.FixedSizeListType:
		if t.Len() > 0 && hi > math.MaxInt64/int64(t.Len()) {
			return parts{}, cell.Damagedf("a list points outside its values")
		}
		values, err = n.children[0].window(lo*int64(t.Len()), hi*int64(t.Len()))
	case *arrow.ListViewType, *arrow.LargeListViewType:
		offsets, values, err = n.listViews(lo, hi)
	default:
		if offsets, err = n.offsets(lo, hi); err == nil {
			values, err = n.children[0].window(offsets[0], offsets[hi-lo])
		}
	}
	if err != nil {
		return parts{}, err
	}
	p := parts{buffers: [][]byte{rebase(offsets, n.offsetWidth())}, children: []arrow.ArrayData{values}}
	element := t.ElemField()
	element.Type = values.DataType()
	switch t := t.(type) {
	case *arrow.FixedSizeListType:
		p.buffers, p.typ = nil, arrow.FixedSizeListOfField(t.Len(), element)
	case *arrow.MapType:
		entry := element.Type.(*arrow.StructType)
		p.typ = arrow.MapOf(entry.Field(0).Type, entry.Field(1).Type)
	case *arrow.LargeListType, *arrow.LargeListViewType:
		p.typ = arrow.LargeListOfField(element)
	default:
		p.typ = arrow.ListOfField(element)
	}
	return p, nil
}

// listViews gathers lists that may lie anywhere among their values.
func (n *node) listViews(lo, hi int64) ([]int64, arrow.ArrayData, error) {
	starts, err := n.integers(1, lo, hi)
	if err != nil {
		return nil, nil, err
	}
	sizes, err := n.integers(2, lo, hi)
	if err != nil {
		return nil, nil, err
	}
	empty, err := n.children[0].window(0, 0)
	if err != nil {
		return nil, nil, err
	}
	offsets, lists := []int64{0}, []arrow.Array{array.MakeFromData(empty)}
	for i, start := range starts {
		if offsets = append(offsets, offsets[i]+sizes[i]); offsets[i+1] > cell.MaxPiece/8 {
			return nil, nil, cell.Damagedf("a list points outside its values")
		}
		if sizes[i] == 0 {
			continue
		}
		data, err := n.children[0].window(start, start+sizes[i])
		if err != nil {
			return nil, nil, err
		}
		lists = append(lists, array.MakeFromData(data))
	}
	values, err := array.Concatenate(lists, memory.DefaultAllocator)
	if err != nil {
		return nil, nil, err
	}
	return offsets, values.Data(), nil
}

// dense returns rows lo up to hi unread, if they are lists of one shape without
// nulls, and otherwise nil.
func (n *node) dense(lo, hi int64, shape []int) (*cell.Dense, error) {
	if err := n.check(lo, hi); err != nil || lo == hi || n.typ.ID() == arrow.NULL {
		return nil, err
	}
	format, numeric := arrowcell.Format(n.typ)
	id := n.typ.ID()
	if !numeric && id != arrow.FIXED_SIZE_LIST && id != arrow.LIST && id != arrow.LARGE_LIST {
		return nil, nil
	}
	if n.nulls != 0 {
		valid, err := n.bits(0, lo, hi)
		if err != nil || bitutil.CountSetBits(valid, 0, int(hi-lo)) < int(hi-lo) {
			return nil, err
		}
	}
	if numeric {
		size, width := int64(format.Size()), 1
		for _, length := range shape {
			width *= length
		}
		from, err := n.buffers[1].span(lo*size, (hi-lo)*size, true)
		if err != nil {
			return nil, err
		}
		return &cell.Dense{Parts: cell.Parts(shape), Width: width, Format: format, From: from}, nil
	}
	if t, ok := n.typ.(*arrow.FixedSizeListType); ok {
		return n.children[0].dense(lo*int64(t.Len()), hi*int64(t.Len()), append(shape, int(t.Len())))
	}
	offsets, err := n.offsets(lo, hi)
	if err != nil {
		return nil, err
	}
	length := offsets[1] - offsets[0]
	for i := range offsets[1:] {
		if offsets[i+1]-offsets[i] != length {
			return nil, nil
		}
	}
	return n.children[0].dense(offsets[0], offsets[hi-lo], append(shape, int(length)))
}
