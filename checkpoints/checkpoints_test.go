package checkpoints_test

import (
	"bytes"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pluralrm/checkpoints"
	"pluralrm/internal/fault"
	"pluralrm/internal/safetensors"
)

const released = "../testdata/formats/v1/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWritingWhatWasReadGivesTheSameBytes(t *testing.T) {
	for _, name := range []string{"gaussian", "ordinal", "comparisons", "reference"} {
		path := released + name + ".safetensors"
		var written bytes.Buffer
		if err := checkpoints.Write(&written, must(checkpoints.Load(path))); err != nil || !bytes.Equal(written.Bytes(), must(os.ReadFile(path))) {
			t.Errorf("%s changed: %v", name, err)
		}
	}
	path, copied := released+"adapter.safetensors", filepath.Join(t.TempDir(), "copy")
	if err := checkpoints.SaveAdapter(copied, must(checkpoints.LoadAdapter(path))); err != nil || !bytes.Equal(must(os.ReadFile(copied)), must(os.ReadFile(path))) {
		t.Errorf("the adapter changed: %v", err)
	}
}

func TestDamagedFilesAreRefusedByName(t *testing.T) {
	whole := must(os.ReadFile(released + "gaussian.safetensors"))
	tensors, metadata, err := safetensors.Decode(whole)
	if err != nil {
		t.Fatal(err)
	}
	with := func(key, value string) []byte {
		changed := maps.Clone(metadata)
		changed[key] = value
		var file bytes.Buffer
		if err := safetensors.Encode(&file, tensors, changed); err != nil {
			t.Fatal(err)
		}
		return file.Bytes()
	}
	flipped := slices.Clone(whole)
	flipped[len(flipped)-9] ^= 1
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":           {nil, "not a whole"},
		"cut in header":   {whole[:100], "not a whole"},
		"cut in tensors":  {whole[:len(whole)-1], "not a whole"},
		"text":            {[]byte("id,score\n1,2\n"), "not a whole"},
		"flipped bit":     {flipped, "checksum"},
		"edited card":     {with("card", "{}"), "checksum"},
		"newer":           {with("format_version", "4"), "version is 4, newer"},
		"another program": {with("format", "pt"), "not a pluralrm model"},
		"adapter":         {must(os.ReadFile(released + "adapter.safetensors")), "this is a pluralrm adapter"},
	} {
		path := filepath.Join(t.TempDir(), "damaged.safetensors")
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := checkpoints.Load(path); !fault.IsBad(err) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want bad input that names the file and says %q", name, err, c.want)
		}
	}
}

// The contract of the format: three plain layers over raw embeddings give mean and std.
func TestThreeLinearLayersGiveMeanAndStd(t *testing.T) {
	for _, name := range []string{"gaussian", "reference"} {
		path := released + name + ".safetensors"
		tensors, _, err := safetensors.Decode(must(os.ReadFile(path)))
		if err != nil {
			t.Fatal(err)
		}
		named := map[string][]float32{}
		for _, tensor := range tensors {
			named[tensor.Name] = tensor.F32
		}
		linear := func(layer string, x []float64) (y []float64) {
			for o, bias := range named[layer+".bias"] {
				y = append(y, float64(bias))
				for i, v := range x {
					y[o] += float64(named[layer+".weight"][o*len(x)+i]) * v
				}
			}
			return y
		}
		m := must(checkpoints.Load(path))
		embedding, x := make([]float32, m.Dim()), make([]float64, m.Dim())
		for d := range x {
			x[d], embedding[d] = float64(d%3)-1, float32(d%3)-1
		}
		hidden := linear("shared", x)
		for i, h := range hidden {
			hidden[i] = max(0, h)
		}
		want, tolerance := must(m.Predict(t.Context(), embedding))[0], 1e-5*m.Card().Scale.Std
		mean, std := linear("mean_head", hidden)[0], math.Exp(linear("log_var_head", hidden)[0]/2)
		if !(math.Abs(mean-want.Mean) < tolerance && math.Abs(std-want.Std) < tolerance) {
			t.Errorf("%s: the layers give %v and %v, and Predict %v and %v", name, mean, std, want.Mean, want.Std)
		}
	}
}
