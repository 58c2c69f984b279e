package eval_test

import (
	"context"
	"fmt"
	"log"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/train"
)

// Measure a model as the command eval does, and see what it is fit for.
func ExampleEvaluate() {
	ctx := context.Background()
	set, err := data.Load(ctx, []string{"../testdata/formats/v1/items.arrow"}, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()
	m, err := train.Fit(ctx, set, train.Options{NoGroups: true})
	if err != nil {
		log.Fatal(err)
	}
	result, err := eval.Evaluate(ctx, m, set, eval.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.CrossValidated, "training items were each predicted by the fold model that held them out")
	fmt.Println("predicts:", result.Verdicts.Predicts.Value)
	// Output:
	// 160 training items were each predicted by the fold model that held them out
	// predicts: yes
}
