package checkpoints

import (
	"io"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

type adapterMetadata struct {
	Group   string       `json:"group"`
	Base    string       `json:"base_checksum"`
	LogVar  float64      `json:"log_var"`
	Ratings int          `json:"ratings"`
	Gain    model.Figure `json:"gain"`
}

// SaveAdapter writes a to path. If it fails, an earlier file there is untouched.
func SaveAdapter(path string, a *model.Adapter) error {
	p := model.AdapterPartsOf(a)
	c := newContainer(formatAdapter)
	c.putLayer("shift", p.Extra.Shift)
	err := c.putJSON("adapter", adapterMetadata{Group: p.Extra.Name, Base: p.Base, LogVar: p.Extra.LogVar, Ratings: p.Ratings, Gain: p.Gain})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return c.write(w) })
}

// LoadAdapter reads the adapter at path.
func LoadAdapter(path string) (*model.Adapter, error) {
	return load(path, formatAdapter, func(c *container) (*model.Adapter, error) {
		var meta adapterMetadata
		if err := c.getJSON("adapter", &meta); err != nil {
			return nil, err
		}
		shift, err := c.layer("shift")
		if err != nil {
			return nil, err
		}
		if shift.Out != 1 || !head.Finite(shift.Weight) || !head.Finite(shift.Bias) {
			return nil, fault.Badf(`not a sound adapter: its "shift" must be one finite output`)
		}
		extra := head.Extra{Name: meta.Group, Shift: shift, LogVar: meta.LogVar}
		return model.AdapterParts{Extra: extra, Base: meta.Base, Ratings: meta.Ratings, Gain: meta.Gain}.Adapter(), nil
	})
}
