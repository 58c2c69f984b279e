package model_test

import (
	"context"
	"fmt"
	"log"

	"pluralrm/checkpoints"
	"pluralrm/model"
)

// A program that only scores needs this package and checkpoints.
func Example() {
	m, err := checkpoints.Load("../testdata/formats/v1/gaussian.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	embedding := []float32{0.3, -1.2, 0.8, 0.1, -0.4, 1.5, -0.7, 0.2}
	predictions, err := m.Predict(context.Background(), embedding)
	if err != nil {
		log.Fatal(err)
	}
	p := predictions[0]
	fmt.Printf("everybody: %.2f ± %.2f, contested: %v\n", p.Mean, p.Std, p.Contested)

	audience, err := m.Audience(map[string]float64{"g001": 0.7, "g002": 0.3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("this audience: %.2f\n", m.For(p, audience).Mean)
	// Output:
	// everybody: 0.10 ± 0.68, contested: false
	// this audience: 0.22
}

// The reward of the commands rank and serve, with a floor for what is out of distribution and a veto.
func ExampleModel_Rewarder() {
	m, err := checkpoints.Load("../testdata/formats/v1/gaussian.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	safety, err := checkpoints.Load("../testdata/formats/v1/ordinal.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	rewarder, err := m.Rewarder(model.Audience{}, model.RewardOptions{Veto: safety, VetoThreshold: 0})
	if err != nil {
		log.Fatal(err)
	}
	rewards, err := rewarder.Rewards(context.Background(), []float32{
		0.3, -1.2, 0.8, 0.1, -0.4, 1.5, -0.7, 0.2,
		-0.3, 1.2, -0.8, -0.1, 0.4, -1.5, 0.7, -0.2,
		90, 0, 0, 0, 0, 0, 0, 0,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range rewards {
		fmt.Printf("%.1f floored: %v, vetoed: %v\n", r.Value, r.Floored, r.Vetoed)
	}
	// Output:
	// 0.1 floored: false, vetoed: false
	// -11.1 floored: false, vetoed: true
	// -11.1 floored: true, vetoed: false
}
