package ipcfile

import (
	"encoding/binary"

	"pluralrm/internal/seq"
)

var le = binary.LittleEndian

// flat is a FlatBuffers table. Reading outside its buffer panics, which the
// caller of a tabular.Reader reports as a damaged file.
type flat struct {
	buf []byte
	pos int // 0 for an absent table
}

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

// number reads an unsigned integer of so many bytes, or else the slot's default.
func (t flat) number(slot, size int, otherwise int64) int64 {
	if at := t.at(slot); at != 0 {
		return unsigned(t.buf[at : at+size])
	}
	return otherwise
}

// small reads a byte, or an enumeration whose values fit in its first byte.
func (t flat) small(slot int) int { return int(t.number(slot, 1, 0)) }

func (t flat) int64(slot int) int64 { return t.number(slot, 8, 0) }

func unsigned(raw []byte) int64 {
	var word [8]byte
	copy(word[:], raw)
	return int64(le.Uint64(word[:]))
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
