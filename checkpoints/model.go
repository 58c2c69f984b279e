// Package checkpoints saves and loads models, adapters and the state of an
// unfinished run. Each is one safetensors file, written atomically and checked
// against its checksum when read. docs/reference/checkpoint.md gives the formats.
package checkpoints

import (
	"errors"
	"io"
	"slices"
	"strings"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Save writes m to path. If it fails, an earlier file there is untouched.
func Save(path string, m *model.Model) error {
	return atomicfile.Write(path, func(w io.Writer) error { return Write(w, m) })
}

// shared is the "head" metadata of a model of several attributes, whose own constants are in "heads".
type shared struct {
	head.Constants
	Gate [][]float64 `json:"gate,omitempty"`
}

// prefix starts the names of the k-th attribute's layers.
func prefix(card model.Card, k int) string {
	if card.Attributes == nil {
		return ""
	}
	return card.Attributes[k].Attribute + "."
}

// Write encodes m, without any groups that adapters or features added to it.
func Write(w io.Writer, m *model.Model) error {
	heads, card := head.All(m), m.Card()
	if len(heads) == 1 && heads[0].Units != nil { // one attribute of several
		heads = head.Unite(heads)
	}
	if err := head.Check(heads...); err != nil {
		return err
	}
	c, first := newContainer(formatModel), heads[0]
	c.metadata["format_version"] = oldestVersion(heads)
	c.putLayer("shared", first.Shared)
	c.putLayer("basis", first.Basis)
	c.putLayer("guard", first.Guard)
	c.putVector("input.centre", first.Centre)
	c.putVector("input.scale", first.Scale)
	c.putSeen(first.Seen)
	for k, h := range heads {
		for name, layer := range h.OwnLayers() {
			c.putLayer(prefix(card, k)+name, layer)
		}
	}
	if err := errors.Join(c.putConstants(heads), c.putJSON("card", card)); err != nil {
		return err
	}
	return c.write(w)
}

// oldestVersion returns the first format that holds the heads.
func oldestVersion(heads []*head.Head) string {
	switch {
	case heads[0].Guard.Out > 0 || slices.ContainsFunc(heads, func(h *head.Head) bool { return h.Units != nil }):
		return "3"
	case heads[0].Labels != nil || len(heads) > 1:
		return "2"
	}
	return "1"
}

func (c *container) putConstants(heads []*head.Head) error {
	if len(heads) == 1 {
		return c.putJSON("head", heads[0].Constants)
	}
	whole := shared{Constants: head.Constants{Kind: head.KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20}, Bounds: heads[0].Bounds}}
	if heads[0].Gate != nil {
		whole.Gate = seq.Map(heads, func(h *head.Head) []float64 { return h.Gate })
	}
	return errors.Join(c.putJSON("head", whole), c.putJSON("heads", seq.Map(heads, func(h *head.Head) head.Constants { return h.Constants })))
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
	layers := map[string]head.Linear{}
	for _, t := range c.tensors {
		if name, ok := strings.CutSuffix(t.Name, ".weight"); ok {
			var err error
			if layers[name], err = c.layer(name); err != nil {
				return nil, err
			}
		}
	}
	var card model.Card
	if err := c.getJSON("card", &card); err != nil {
		return nil, err
	}
	constants, gate, err := c.constants(card)
	if err != nil {
		return nil, err
	}
	common := head.Head{
		Input:  head.Input{Centre: c.tensor("input.centre").F32, Scale: c.tensor("input.scale").F32},
		Shared: layers["shared"], Basis: layers["basis"], Guard: layers["guard"], Seen: c.seen(layers["sketch"]),
	}
	heads := seq.Of(len(constants), func(k int) *head.Head {
		h := common
		h.Constants, h.Restart, h.Blocks = constants[k], layers[prefix(card, k)+"members"], map[string]head.Linear{}
		for _, o := range h.Outputs() {
			h.Blocks[o.Name] = layers[prefix(card, k)+o.Name]
		}
		if gate != nil {
			h.Gate = append([]float64{}, gate[k]...)
		}
		return &h
	})
	if err := head.Check(heads...); err != nil {
		return nil, fault.Badf("not a sound model: %w", err)
	}
	return model.New(card, c.metadata["checksum"], heads...), nil
}

// constants returns each attribute's, and any gate.
func (c *container) constants(card model.Card) (each []head.Constants, gate [][]float64, err error) {
	var whole shared
	if err := c.getJSON("head", &whole); err != nil {
		return nil, nil, err
	}
	each, n := []head.Constants{whole.Constants}, len(card.Heads())
	if card.Attributes != nil {
		each = nil
		if err := c.getJSON("heads", &each); err != nil {
			return nil, nil, err
		}
		if n < 2 || len(card.Correlations) != n || slices.ContainsFunc(card.Correlations, func(row []float64) bool { return len(row) != n }) {
			return nil, nil, fault.Badf("not a sound model: its correlations do not fit its attributes")
		}
	}
	if len(each) != n || whole.Gate != nil && len(whole.Gate) != n {
		return nil, nil, fault.Badf("not a sound model: its heads do not fit its attributes")
	}
	if k := slices.IndexFunc(each, func(own head.Constants) bool { return own.Likelihood() == nil }); k >= 0 {
		return nil, nil, fault.Badf("not a sound model: the likelihood %q is unknown", each[k].Kind)
	}
	return each, whole.Gate, nil
}
