package ipcfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/seq"
)

var le = binary.LittleEndian

// flat is a FlatBuffers table. Reading outside its buffer panics, which the
// caller of a cell.Reader reports as a damaged file.
type flat struct {
	buf []byte
	pos int // 0 for an absent table
}

// The slots of the tables in Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength           = 0, 1, 2, 3
	batchLength, batchNodes, batchBuffers, batchCompression, batchVariadics = 0, 1, 2, 3, 4
	dictionaryID, dictionaryData, dictionaryIsDelta                         = 0, 1, 2
	footerSchema, footerDictionaries, footerBatches                         = 1, 2, 3
	schemaEndianness, schemaFields, schemaMetadata                          = 0, 1, 2
	fieldName, fieldKind, fieldType, fieldDictionary                        = 0, 2, 3, 4
	fieldChildren, fieldMetadata                                            = 5, 6

	kindSchema, kindDictionary, kindBatch = 1, 2, 3
	typeUnion, unionTypeIDs               = 14, 1
	typeInt, intWidth                     = 2, 0
	typeDecimal, decimalWidth             = 7, 2
	typeBool                              = 6
	version5                              = 4
)

func root(buf []byte) flat { return flat{buf: buf[:len(buf):len(buf)]}.follow(0) }

func (t flat) follow(at int) flat { return flat{t.buf, at + int(le.Uint32(t.buf[at:]))} }

// at returns where a slot's value is, or 0.
func (t flat) at(slot int) int {
	if t.pos == 0 {
		return 0
	}
	vtable := t.buf[t.pos-int(int32(le.Uint32(t.buf[t.pos:]))):]
	if entry := 4 + 2*slot; entry < int(le.Uint16(vtable)) && le.Uint16(vtable[entry:]) != 0 {
		return t.pos + int(le.Uint16(vtable[entry:]))
	}
	return 0
}

// small reads a byte, or an enumeration whose values fit in its first byte.
func (t flat) small(slot int) byte {
	if at := t.at(slot); at != 0 {
		return t.buf[at]
	}
	return 0
}

func (t flat) int64(slot int) int64 {
	if at := t.at(slot); at != 0 {
		return int64(le.Uint64(t.buf[at:]))
	}
	return 0
}

func (t flat) table(slot int) flat {
	if at := t.at(slot); at != 0 {
		return t.follow(at)
	}
	return flat{}
}

// vector returns the bytes of a vector whose elements have the given size.
func (t flat) vector(slot, size int) []byte {
	v := t.table(slot)
	if v.pos == 0 {
		return nil
	}
	end := v.pos + 4 + size*int(le.Uint32(t.buf[v.pos:]))
	return t.buf[v.pos+4 : end : end]
}

func (t flat) tables(slot int) []flat {
	return seq.Of(len(t.vector(slot, 4))/4, func(i int) flat { return t.follow(t.table(slot).pos + 4 + 4*i) })
}

// tooNew reports whether a field is a number of a width that the library does
// not know: a 128-bit integer, or a 32- or 64-bit decimal.
func tooNew(field flat) bool {
	switch typ := field.table(fieldType); field.small(fieldKind) {
	case typeInt:
		return typ.small(intWidth) > 64
	case typeDecimal:
		return typ.small(decimalWidth) == 32 || typ.small(decimalWidth) == 64
	}
	return false
}

// decodeSchema has the Arrow library decode a schema, once it is known to ask
// for no more memory than its size warrants.
func decodeSchema(t flat) (*arrow.Schema, error) {
	if t.pos == 0 {
		return nil, cell.Damagedf("it has no schema")
	}
	if t.small(schemaEndianness) != 0 {
		return nil, errors.New("big-endian Arrow files are not supported; save it as Parquet")
	}
	// Offsets may lead to one table many times, so count each visit.
	budget := 8*len(t.buf) + 1<<20
	metadata := func(t flat, slot int) {
		for _, pair := range t.tables(slot) {
			budget -= 64 + len(pair.vector(0, 1)) + len(pair.vector(1, 1))
		}
	}
	var standIns []int
	var walk func(fields []flat, depth int) bool
	walk = func(fields []flat, depth int) bool {
		for _, f := range fields {
			budget -= 64 + len(f.vector(fieldName, 1))
			if f.small(fieldKind) == typeUnion {
				budget -= len(f.table(fieldType).vector(unionTypeIDs, 4))
			}
			if tooNew(f) {
				standIns = append(standIns, f.at(fieldKind))
			}
			if metadata(f, fieldMetadata); budget < 0 || depth > cell.MaxDepth || !walk(f.tables(fieldChildren), depth+1) {
				return false
			}
		}
		return true
	}
	fields := t.tables(schemaFields)
	if len(fields) > cell.MaxColumns {
		return nil, fmt.Errorf("its %d columns are beyond the limit of %d", len(fields), cell.MaxColumns)
	}
	if metadata(t, schemaMetadata); budget < 0 || !walk(fields, 0) {
		return nil, cell.Damagedf("its schema is nested too deeply")
	}

	// The library reads a schema only from a message, and a footer is none.
	// Offsets are relative, so a message in front can point into the buffer.
	message := []byte{
		16, 0, 0, 0, // the root table
		10, 0, 12, 0, 8, 0, 10, 0, 4, 0, 0, 0, // its vtable
		12, 0, 0, 0, 0, 0, 0, 0, version5, 0, kindSchema, 0, 0, 0, 0, 0,
	}
	le.PutUint32(message[20:], uint32(len(message)+t.pos-20))
	stream := le.AppendUint32([]byte{0xff, 0xff, 0xff, 0xff}, uint32(len(message)+len(t.buf)))
	stream = append(append(stream, message...), t.buf...)
	// One such column must not keep the others from being read. A boolean has
	// as many buffers.
	for _, at := range standIns {
		stream[len(stream)-len(t.buf)+at] = typeBool
	}
	r, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, cell.Damagedf("%v", err)
	}
	defer r.Release()
	return r.Schema(), nil
}
