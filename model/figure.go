package model

import (
	"encoding/json"
	"math"
)

// A Figure is a measured number, with a 95% interval where it has one.
type Figure struct {
	// Value is NaN when the data does not define the figure.
	Value float64
	// Low and High bound the interval. Both are NaN, or both zero, without one.
	Low, High float64
	// Reason says why Value is undefined.
	Reason string
}

// Defined reports whether the figure has a value.
func (f Figure) Defined() bool { return finite(f.Value) }

// HasInterval reports whether Low and High bound the value.
func (f Figure) HasInterval() bool {
	return f.Defined() && finite(f.Low) && finite(f.High) && (f.Low != 0 || f.High != 0)
}

// Above reports whether the whole interval lies above a bar.
func (f Figure) Above(bar float64) bool { return f.HasInterval() && f.Low > bar }

// Below reports whether the whole interval lies below a bar.
func (f Figure) Below(bar float64) bool { return f.HasInterval() && f.High < bar }

type figureJSON struct {
	Value  *float64 `json:"value"`
	Low    *float64 `json:"low,omitempty"`
	High   *float64 `json:"high,omitempty"`
	Reason string   `json:"reason,omitempty"`
}

// MarshalJSON writes {"value": 1, "low": 0, "high": 2}, or a null value and
// its reason.
func (f Figure) MarshalJSON() ([]byte, error) {
	var j figureJSON
	if f.Defined() {
		j.Value = &f.Value
	} else {
		j.Reason = f.Reason
	}
	if f.HasInterval() {
		j.Low, j.High = &f.Low, &f.High
	}
	return json.Marshal(j)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (f *Figure) UnmarshalJSON(b []byte) error {
	var j figureJSON
	if err := json.Unmarshal(b, &j); err != nil {
		return err
	}
	orNaN := func(p *float64) float64 {
		if p == nil {
			return math.NaN()
		}
		return *p
	}
	*f = Figure{Value: orNaN(j.Value), Low: orNaN(j.Low), High: orNaN(j.High), Reason: j.Reason}
	return nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
