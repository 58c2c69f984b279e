package checkpoints

import (
	"io"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// SaveAdapter writes a to path. If it fails, an earlier file there is untouched.
func SaveAdapter(path string, a *model.Adapter) error {
	c := newContainer(formatAdapter)
	c.putLayer("shift", head.Linear{Out: 1, In: len(a.Weight), Weight: a.Weight, Bias: []float32{a.Bias}})
	if err := c.putJSON("adapter", a); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return c.write(w) })
}

// LoadAdapter reads the adapter at path.
func LoadAdapter(path string) (*model.Adapter, error) {
	return load(path, formatAdapter, func(c *container) (*model.Adapter, error) {
		var a model.Adapter
		if err := c.getJSON("adapter", &a); err != nil {
			return nil, err
		}
		shift, err := c.layer("shift")
		if err != nil {
			return nil, err
		}
		if shift.Out != 1 || !shift.Finite() {
			return nil, fault.Badf(`not a sound adapter: its "shift" must be one finite output`)
		}
		a.Weight, a.Bias = shift.Weight, shift.Bias[0]
		return &a, nil
	})
}
