package safetensors

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"testing"

	"pluralrm/internal/fault"
)

func file(header string, body int) []byte {
	b := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return append(append(b, header...), make([]byte, body)...)
}

func encode(t testing.TB, tensors []Tensor, metadata map[string]string) []byte {
	t.Helper()
	var buf bytes.Buffer
	if err := Encode(&buf, tensors, metadata); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

var sample = []Tensor{
	{Name: "scalar", Shape: []int{}, F64: []float64{0.1}},
	{Name: "empty", Shape: []int{0, 3}, F32: []float32{}},
	{Name: "weight", Shape: []int{1, 3}, F32: []float32{1, -2, 3.5}},
}

func TestRoundTrip(t *testing.T) {
	metadata := map[string]string{"note": "é<\n", "b": ""}
	b := encode(t, sample, metadata)
	tensors, got, err := Decode(b)
	if err != nil || !reflect.DeepEqual(tensors, sample) || !reflect.DeepEqual(got, metadata) {
		t.Errorf("Decode = %v, %v, %v", tensors, got, err)
	}
	reversed := slices.Clone(sample)
	slices.Reverse(reversed)
	if !bytes.Equal(b, encode(t, reversed, metadata)) {
		t.Error("the bytes depend on the tensors' order")
	}
	for n := range b {
		if _, _, err := Decode(b[:n]); !errors.Is(err, ErrTruncated) {
			t.Fatalf("the first %d bytes: %v", n, err)
		}
	}
}

func TestLayout(t *testing.T) {
	got := encode(t, []Tensor{{Name: "a", Shape: []int{1}, F32: []float32{1}}}, nil)
	want := append(file(`{"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}  `, 0), 0, 0, 0x80, 0x3f)
	if !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHeaderGivesAbsoluteOffsets(t *testing.T) {
	header := `{"x":{"dtype":"BF16","shape":[2,3],"data_offsets":[8,20]},"n":{"dtype":"I64","shape":[1],"data_offsets":[0,8]}}`
	b, base := file(header, 20), int64(8+len(header))
	h, err := ReadHeader(bytes.NewReader(b), int64(len(b)))
	want := []Entry{{"n", "I64", []int{1}, base, base + 8}, {"x", BF16, []int{2, 3}, base + 8, base + 20}}
	if err != nil || !reflect.DeepEqual(h.Tensors, want) {
		t.Errorf("ReadHeader = %v, %v", h, err)
	}
}

func one(dtype, shape, offsets string) string {
	return `"a":{"dtype":"` + dtype + `","shape":` + shape + `,"data_offsets":` + offsets + `}`
}

var malformed = map[string]struct {
	file []byte
	want error
}{
	"other format":   {[]byte("ARROW1\x00\x00\xff\xff\xff\xff"), ErrHeader},
	"huge header":    {[]byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"), ErrHeaderSize},
	"not JSON":       {file(`{"a":`, 0), ErrHeader},
	"metadata":       {file(`{"__metadata__":{"a":1}}`, 0), ErrHeader},
	"one offset":     {file("{"+one("F32", "[1]", "[0]")+"}", 4), ErrHeader},
	"twice":          {file("{"+one("F32", "[1]", "[0,4]")+","+one("F32", "[1]", "[4,8]")+"}", 8), ErrDuplicate},
	"unknown type":   {file("{"+one("F99", "[1]", "[0,4]")+"}", 4), ErrDType},
	"half precision": {file("{"+one("F16", "[2]", "[0,4]")+"}", 4), ErrDType},
	"gap":            {file("{"+one("F32", "[1]", "[4,8]")+"}", 8), ErrOffsets},
	"wrong shape":    {file("{"+one("F32", "[2]", "[0,4]")+"}", 4), ErrShape},
	"negative shape": {file("{"+one("F32", "[-1,-1]", "[0,4]")+"}", 4), ErrShape},
	"overflow":       {file("{"+one("F32", "[4611686018427387905]", "[0,4]")+"}", 4), ErrShape},
	"huge tensor":    {file("{"+one("F32", "[1000000000]", "[0,4000000000]")+"}", 4), ErrTruncated},
	"trailing":       {file("{"+one("F32", "[1]", "[0,4]")+"}", 5), ErrTrailing},
}

func TestMalformed(t *testing.T) {
	for name, c := range malformed {
		if _, _, err := Decode(c.file); !errors.Is(err, c.want) || !fault.IsBad(err) {
			t.Errorf("%s: got %v, want %v as bad input", name, err, c.want)
		}
	}
}

func TestEncodeRefuses(t *testing.T) {
	if err := Encode(&bytes.Buffer{}, []Tensor{sample[0], sample[0]}, nil); !errors.Is(err, ErrDuplicate) {
		t.Errorf("a repeated name: %v", err)
	}
	if err := Encode(&bytes.Buffer{}, []Tensor{{Name: "a", Shape: []int{2}, F32: []float32{1}}}, nil); !errors.Is(err, ErrShape) {
		t.Errorf("a wrong shape: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, sample, map[string]string{"a": "b"}))
	for _, c := range malformed {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		tensors, metadata, err := Decode(b)
		if err != nil {
			if !fault.IsBad(err) {
				t.Fatalf("not marked as bad input: %v", err)
			}
			return
		}
		first := encode(t, tensors, metadata)
		if tensors, metadata, err = Decode(first); err != nil || !bytes.Equal(first, encode(t, tensors, metadata)) {
			t.Fatalf("a round trip changed the file: %v", err)
		}
	})
}
