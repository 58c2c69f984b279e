// Package checkpoints saves and loads models, adapters and the state of an
// unfinished run. Each is one safetensors file, written atomically and checked
// against its checksum when read. docs/reference/checkpoint.md gives the formats.
package checkpoints

import (
	"errors"
	"io"
	"strings"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// Save writes m to path. If it fails, an earlier file there is untouched.
func Save(path string, m *model.Model) error {
	return atomicfile.Write(path, func(w io.Writer) error { return Write(w, m) })
}

// Write encodes m, without any groups that adapters or features added to it.
func Write(w io.Writer, m *model.Model) error {
	parts := model.PartsOf(m)
	h := parts.Head
	if err := h.Check(); err != nil {
		return err
	}
	c := newContainer(formatModel)
	for name, layer := range h.Layers() {
		c.putLayer(name, layer)
	}
	if h.Guard.Out > 0 {
		c.metadata["format_version"] = "3"
	} else if h.Labels != nil || h.Attributes != nil {
		c.metadata["format_version"] = "2"
	}
	if err := c.putAttributes(h, parts.Card); err != nil {
		return err
	}
	c.putVector("input.centre", h.Centre)
	c.putVector("input.scale", h.Scale)
	c.putSeen(h.Seen)
	if err := errors.Join(c.putJSON("head", h.Constants), c.putJSON("card", parts.Card)); err != nil {
		return err
	}
	return c.write(w)
}

// Load reads the model at path.
func Load(path string) (*model.Model, error) { return load(path, formatModel, parseModel) }

// Read decodes what Write wrote.
func Read(r io.Reader) (*model.Model, error) {
	b, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	c, err := decode(b, formatModel)
	if err != nil {
		return nil, err
	}
	return parseModel(c)
}

func parseModel(c *container) (*model.Model, error) {
	h := &head.Head{Input: head.Input{Centre: c.tensor("input.centre").F32, Scale: c.tensor("input.scale").F32}}
	layers := map[string]head.Linear{}
	for _, t := range c.tensors {
		if name, ok := strings.CutSuffix(t.Name, ".weight"); ok {
			var err error
			if layers[name], err = c.layer(name); err != nil {
				return nil, err
			}
		}
	}
	h.Seen = c.takeSeen(layers)
	h.SetLayers(layers)
	parts := model.Parts{Head: h, Checksum: c.metadata["checksum"]}
	if err := errors.Join(c.getJSON("head", &h.Constants), c.getJSON("card", &parts.Card)); err != nil {
		return nil, err
	}
	if err := c.takeAttributes(h, parts.Card); err != nil {
		return nil, err
	}
	if err := h.Check(); err != nil {
		return nil, fault.Badf("not a sound model: %w", err)
	}
	return parts.Model(), nil
}
