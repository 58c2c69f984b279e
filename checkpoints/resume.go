package checkpoints

import (
	"io"

	"pluralrm/internal/atomicfile"
)

// SaveState writes the state of an unfinished run: named arrays, and progress
// as JSON. Package train calls it where Options.StateFile is set.
func SaveState(path string, progress any, arrays map[string][]float32) error {
	c := newContainer(formatResume)
	for name, values := range arrays {
		c.putVector(name, values)
	}
	if err := c.putJSON("progress", progress); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return c.write(w) })
}

// LoadState reads what SaveState wrote, decoding the progress into a pointer.
func LoadState(path string, progress any) (map[string][]float32, error) {
	return load(path, formatResume, func(c *container) (map[string][]float32, error) {
		arrays := map[string][]float32{}
		for _, t := range c.tensors {
			arrays[t.Name] = t.F32
		}
		return arrays, c.getJSON("progress", progress)
	})
}
