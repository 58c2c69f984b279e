package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/data/internal/vectors"
	"pluralrm/internal/cell"
)

// NumPyMagic starts an .npy file.
const NumPyMagic = "\x93NUMPY"

const maxNumPyHeader = 1 << 16

var numPyFormats = map[string]vectors.Format{
	"f4": vectors.F32, "f8": vectors.F64, "f2": vectors.F16,
	"i1": vectors.I8, "u1": vectors.U8, "b1": vectors.U8, "i2": vectors.I16, "i4": vectors.I32, "i8": vectors.I64,
}

// OpenNumPy reads .npy files as the columns of one table.
func OpenNumPy(names []string, files []*io.SectionReader) (_ *Reader, err error) {
	tensors := make([]*tensor, len(files))
	for k, r := range files {
		if tensors[k], err = readNumPyHeader(names[k], r); err != nil {
			return nil, err
		}
	}
	return newReader(tensors, nil)
}

func readNumPyHeader(name string, r *io.SectionReader) (*tensor, error) {
	var start [12]byte
	if err := tabular.ReadAt(r, start[:], 0); err != nil {
		return nil, err
	}
	at, size := int64(10), int64(binary.LittleEndian.Uint16(start[8:]))
	if major := start[6]; major > 1 {
		at, size = 12, int64(binary.LittleEndian.Uint32(start[8:]))
	}
	if string(start[:6]) != NumPyMagic || size > maxNumPyHeader {
		return nil, tabular.Damagedf("it has no NumPy header of at most %d bytes", maxNumPyHeader)
	}
	text := make([]byte, size)
	if err := tabular.ReadAt(r, text, at); err != nil {
		return nil, err
	}
	header := cell.Parse(string(text))
	if header.Kind != cell.Record {
		return nil, tabular.Damagedf("its NumPy header cannot be read")
	}
	t := &tensor{name: name, data: io.NewSectionReader(r, at+size, r.Size()-at-size)}
	var descr string
	for _, v := range header.Items {
		switch v.Name {
		case "descr":
			descr = v.String()
		case "fortran_order":
			t.fortran = v.N != 0
		case "shape":
			for _, n := range v.Items {
				if n.Kind != cell.Int {
					return nil, tabular.Damagedf("its shape is %s", cell.Quote(v.String()))
				}
				t.shape = append(t.shape, int(n.N))
			}
		}
	}
	var ok bool
	t.format, ok = numPyFormats[strings.TrimLeft(descr, "<>|=")]
	t.bigEndian = strings.HasPrefix(descr, ">")
	if descr == "|O" {
		t.err = errors.New("the array holds Python objects; save np.stack(rows).astype('float32') instead")
	} else if !ok {
		t.err = fmt.Errorf("the type %s is not supported; save the array with .astype('float32')", cell.Quote(descr))
	}
	return t, nil
}
