package checkpoints

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/safetensors"
)

// The kinds of file, as their "format" metadata names them.
const (
	formatModel   = "pluralrm-model"
	formatAdapter = "pluralrm-adapter"
	formatResume  = "pluralrm-resume"
)

// version is the newest that this build reads. A file is written in the oldest
// that holds it, so that earlier releases read all that they can.
const version = 3

// A container is what the three kinds share: a safetensors file whose metadata
// gives its kind, version and checksum.
type container struct {
	tensors  []safetensors.Tensor
	metadata map[string]string
}

func newContainer(format string) *container {
	return &container{metadata: map[string]string{"format": format, "format_version": "1"}}
}

// checksum hashes the canonical encoding of everything but the checksum, so
// that it outlives a copy made with another safetensors library.
func (c *container) checksum() (string, error) {
	metadata := maps.Clone(c.metadata)
	delete(metadata, "checksum")
	hash := sha256.New()
	if err := safetensors.Encode(hash, c.tensors, metadata); err != nil {
		return "", err
	}
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), nil
}

func (c *container) write(w io.Writer) (err error) {
	if c.metadata["checksum"], err = c.checksum(); err != nil {
		return err
	}
	return safetensors.Encode(w, c.tensors, c.metadata)
}

func (c *container) putJSON(key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding the %s: %w", key, err)
	}
	c.metadata[key] = string(text)
	return nil
}

func (c *container) getJSON(key string, value any) error {
	if err := json.Unmarshal([]byte(c.metadata[key]), value); err != nil {
		return fault.Badf("its %q metadata is malformed: %w", key, err)
	}
	return nil
}

func (c *container) putVector(name string, values []float32) {
	c.tensors = append(c.tensors, safetensors.Tensor{Name: name, Shape: []int{len(values)}, F32: values})
}

func (c *container) tensor(name string) safetensors.Tensor {
	for _, t := range c.tensors {
		if t.Name == name {
			return t
		}
	}
	return safetensors.Tensor{}
}

func (c *container) putLayer(name string, l head.Linear) {
	if l.Out > 0 {
		c.tensors = append(c.tensors, safetensors.Tensor{Name: name + ".weight", Shape: []int{l.Out, l.In}, F32: l.Weight})
		c.putVector(name+".bias", l.Bias)
	}
}

// layer returns the named layer, or an absent one.
func (c *container) layer(name string) (head.Linear, error) {
	weight, bias := c.tensor(name+".weight"), c.tensor(name+".bias")
	if weight.Name == "" && bias.Name == "" {
		return head.Linear{}, nil
	}
	if len(weight.Shape) != 2 || len(weight.F32) == 0 || len(bias.F32) != weight.Shape[0] {
		return head.Linear{}, fault.Badf("its %q tensors are not a float32 layer", name)
	}
	return head.Linear{Out: weight.Shape[0], In: weight.Shape[1], Weight: weight.F32, Bias: bias.F32}, nil
}

// decode checks, in this order, the framing, the kind, the version and the checksum.
func decode(b []byte, format string) (*container, error) {
	tensors, metadata, err := safetensors.Decode(b)
	if err != nil {
		return nil, fault.Badf("not a whole %s file: %w", spoken(format), err)
	}
	c := &container{tensors, metadata}
	switch got := metadata["format"]; got {
	case format:
	case formatModel, formatAdapter, formatResume:
		return nil, fault.Badf("this is a %s file, where a %s file is needed", spoken(got), spoken(format))
	default:
		return nil, fault.Badf("this safetensors file is not a %s file", spoken(format))
	}
	got, err := strconv.Atoi(metadata["format_version"])
	if err != nil || got < 1 {
		return nil, fault.Badf("its format version %q is not one", metadata["format_version"])
	}
	if got > version {
		return nil, fault.Badf("its format version is %d, newer than this pluralrm reads (%d): upgrade pluralrm", got, version)
	}
	if sum, err := c.checksum(); err != nil || sum != metadata["checksum"] {
		return nil, fault.Badf("its checksum does not match, so it was altered or damaged: copy it again")
	}
	return c, nil
}

func spoken(format string) string { return strings.ReplaceAll(format, "-", " ") }

// load reads the file at path, and puts its name in any error.
func load[T any](path, format string, parse func(*container) (T, error)) (T, error) {
	value, err := func() (value T, err error) {
		b, err := readFile(path, format)
		if err != nil {
			return value, err
		}
		c, err := decode(b, format)
		if err != nil {
			return value, err
		}
		return parse(c)
	}()
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return value, err
}

// readFile looks at the header first: a data file given in a model's place may
// be larger than memory.
func readFile(path, format string) ([]byte, error) {
	f, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Badf("%w", pathErr.Err)
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fault.Badf("this is a folder, where a %s file is needed", spoken(format))
	}
	var content bytes.Buffer
	if info.Mode().IsRegular() {
		header, err := safetensors.ReadHeader(f, info.Size())
		if err != nil {
			return nil, fault.Badf("not a whole %s file: %w", spoken(format), err)
		}
		if !strings.HasPrefix(header.Metadata["format"], "pluralrm-") {
			return nil, fault.Badf("this safetensors file is not a %s file", spoken(format))
		}
		content.Grow(int(info.Size()) + bytes.MinRead)
	}
	_, err = content.ReadFrom(f)
	return content.Bytes(), err
}
