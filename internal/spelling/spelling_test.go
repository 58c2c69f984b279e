package spelling

import "testing"

func TestSlip(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"promt", "prompt"}: true, {"propmt", "prompt"}: true, {"Prompts", "prompt"}: true, {"prompr", "prompt"}: true,
		{"prom", "prompt"}: false, {"height", "weight"}: false, {"wave1", "wave2"}: false, {"US", "UK"}: false, {"", "prompt"}: false,
	} {
		if Slip(pair[0], pair[1]) != want || Slip(pair[1], pair[0]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}
