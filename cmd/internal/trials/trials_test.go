package main

import "testing"

// These are the first seeds of the benchmark's trials.

func TestAHeadIsClosestToItsGroup(t *testing.T) {
	if got := tryOpinions(t.Context(), 1, 1)[0]; got.closest.times < 7 {
		t.Errorf("%v heads were closest to their own group", got.closest)
	}
}

func TestOnlyAPlantedBiasIsReported(t *testing.T) {
	planted, fair := tryLanguages(t.Context(), 1, -0.5), tryLanguages(t.Context(), 1, 0)
	if planted.found.times == 0 || planted.falseAlarm.times+fair.falseAlarm.times > 0 {
		t.Errorf("with a bias: %+v; without: %+v", planted, fair)
	}
}

func TestChosenQuestionsHalveTheInterview(t *testing.T) {
	got := scenarios[0].try(t.Context(), 1, 20).measured
	if chosen, random := got.chosen.questions.Mean, got.random.questions.Mean; chosen > random/2 || got.chosen.right.share() < 0.85 {
		t.Errorf("%.1f chosen questions against %.1f random ones, and %v right", chosen, random, got.chosen.right)
	}
}
