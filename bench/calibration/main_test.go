package main

import (
	"io"
	"regexp"
	"testing"
)

func TestFarAnnotatorsAreRarelyChance(t *testing.T) {
	cells := study(regexp.MustCompile(`^far: (dense, 4 groups of 3|sparse, 2 groups of 30, binary), no views$`), 120, 1, io.Discard)
	if len(cells) != 6 {
		t.Fatalf("there are %d counts", len(cells))
	}
	for _, c := range cells {
		if c.misses() || c.kind == power && c.Mean < 0.7 {
			t.Errorf("%s, %s: %.0f%% (%s)", c.name, c.kind, 100*c.Mean, c.world)
		}
	}
}

// A small part of the study, which a broken interval or test would fail.
func TestSharesAreCalibrated(t *testing.T) {
	cells := study(regexp.MustCompile(`^(shares|traits): dense, 4 groups of 3(, sides 0.4)?$`), 60, 1, io.Discard)
	if len(cells) != 16 {
		t.Fatalf("there are %d counts", len(cells))
	}
	for _, c := range cells {
		if c.misses() || c.kind == power && c.Mean < 0.25 {
			t.Errorf("%s, %s: %.0f%% (%s)", c.name, c.kind, 100*c.Mean, c.world)
		}
	}
}

// Shuffling within prompts leaves a head that knows only which prompts are easy.
func TestVerdictsAreRarelyChance(t *testing.T) {
	cells := study(regexp.MustCompile(`^verdicts: 60 prompts of 8$`), 20, 1, io.Discard)
	if len(cells) != 9 {
		t.Fatalf("there are %d counts", len(cells))
	}
	for _, c := range cells {
		if c.kind == falsely && c.Mean > 0.11 || c.kind == power && c.Mean < 0.8 {
			t.Errorf("%s, %s: %.0f%% (%s)", c.name, c.kind, 100*c.Mean, c.world)
		}
	}
}

func TestThinDataLosesLittleToTheConstant(t *testing.T) {
	fits := fitThin(regexp.MustCompile(`(3% ones, (one rating|unanimous)|continuous.*); signal 0; (20|120) items$`), 2, 1, io.Discard)
	if len(fits) < 20 {
		t.Fatalf("there are %d fits", len(fits))
	}
	for _, fit := range fits {
		if fit.least < -mostLoss {
			t.Errorf("%+v", fit)
		}
	}
}

func TestThinDataKeepsAClearSignal(t *testing.T) {
	for _, fit := range fitThin(regexp.MustCompile(`three ratings; signal 0.9; 120 items$`), 1, 1, io.Discard) {
		if fit.gain < 0.05 {
			t.Errorf("%+v", fit)
		}
	}
}
