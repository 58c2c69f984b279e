package train

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"pluralrm/checkpoints"
	"pluralrm/internal/base/fault"
	"pluralrm/model"
)

// savedRun is the content of a state file.
type savedRun struct {
	// Settings holds all that the model depends on, by the name that an error gives it.
	Settings map[string]string `json:"settings"`
	// Recipe is what the settings came to. It outlives a change of the defaults.
	Recipe model.Recipe `json:"recipe"`
	Stages []position   `json:"stages"`
	arrays map[string][]float32
}

func (r *run) settings() map[string]string {
	o, c := &r.opts, r.recipe
	settings := map[string]string{}
	for name, value := range map[string]any{
		"the data": r.set.Fingerprint(), "--preset": c.Preset, "--likelihood": r.kind, "--bins": o.Bins,
		"--hidden": o.Hidden, "--epochs": o.Epochs, "--batch-size": o.BatchSize,
		"--lr": o.LearningRate, "--weight-decay": o.WeightDecay, "--var-floor": c.VarFloor, "--var-floor-weight": c.VarFloorWeight,
		"--val-share": []any{c.Holdout, c.ValShare}, "--seed": c.Seed, "--split-seed": c.SplitSeed, "--precision": c.Precision,
		"--init-from": c.InitFrom, "--balance-groups": c.BalanceGroups, "--no-groups": o.NoGroups, "--lower-is-better": o.LowerIsBetter,
		"--contested-share": c.ContestedShare, "--contested-threshold": o.ContestedThreshold, "--prompt-threshold": o.PromptThreshold,
	} {
		text, _ := json.Marshal(value) // plain values, checked to be finite
		settings[name] = string(text)
	}
	if o.Validation != nil {
		settings["--val"] = o.Validation.Fingerprint()
	}
	if o.GroupFeatures != nil {
		settings["--group-features"] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, *o.GroupFeatures)))
	}
	return settings
}

// loadState reads the state to resume from, if there is one, and refuses that of another run.
func (r *run) loadState() error {
	if !r.opts.Resume {
		return nil
	}
	if _, err := os.Stat(r.opts.StateFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var saved savedRun
	var err error
	if saved.arrays, err = checkpoints.LoadState(r.opts.StateFile, &saved); err != nil {
		return err
	}
	now := r.settings()
	names := maps.Clone(now)
	maps.Copy(names, saved.Settings)
	maps.DeleteFunc(names, func(name, _ string) bool { return now[name] == saved.Settings[name] })
	if len(names) > 0 {
		return fault.Badf("%s is from a run that differs in %s: repeat that run's command, or leave out --resume to start again",
			r.opts.StateFile, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
	}
	if c := saved.Recipe; min(len(c.Towers), c.Members, c.Hidden, c.BatchSize) < 1 || c.Members > math.MaxInt8 || c.Hidden > maxHidden {
		return r.misfit()
	}
	r.saved, r.recipe = &saved, saved.Recipe
	return nil
}

func (r *run) misfit() error {
	return fault.Badf("%s does not fit this run: leave out --resume to start again", r.opts.StateFile)
}

// networks names the packed networks that a stage needs to go on.
func (s *stage) networks() map[string]*network {
	return map[string]*network{"trained": &s.optimiser.trained, "first": &s.optimiser.first, "second": &s.optimiser.second, "averaged": &s.averaged}
}

var arrayNames = []string{"trunk.weight", "trunk.bias", "heads.weight", "heads.bias"}

func (s *stage) arrayName(network string, array int) string {
	return fmt.Sprintf("%s%d.%s.%s", s.name, s.tower+1, network, arrayNames[array])
}

// restore puts a stage where the saved run left it, and reports whether it had begun.
func (r *run) restore(s *stage) (bool, error) {
	if r.saved == nil || int(s.number) >= len(r.saved.Stages) {
		return false, nil
	}
	s.position = r.saved.Stages[s.number]
	whole := len(s.BestLoss) == len(s.best) && len(s.BestEpoch) == len(s.best) && min(s.Epoch, s.Batch, s.Step) >= 0
	read := func(name string) weights {
		w := s.optimiser.trained.unpack()
		for j, array := range w.arrays() {
			saved := r.saved.arrays[s.arrayName(name, j)]
			whole = whole && len(saved) == len(array)
			copy(array, saved)
		}
		return w
	}
	for name, n := range s.networks() {
		*n = read(name).pack()
	}
	for t := range s.best {
		s.best[t] = read(fmt.Sprint("best", t))
	}
	if !whole {
		return false, r.misfit()
	}
	return true, nil
}

// saveIfDue is called between steps. It ends the run if its context has.
func (r *run) saveIfDue(ctx context.Context) error {
	every := r.opts.SaveEvery
	if every == 0 {
		every = 30 * time.Second
	}
	if ctx.Err() != nil || r.opts.StateFile == "" || time.Since(r.lastSaved) < every {
		return ctx.Err()
	}
	return r.save()
}

func (r *run) save() error {
	// A file that is further on than the stages yet restored must stay.
	if r.opts.StateFile == "" || len(r.stages) == 0 || (r.saved != nil && len(r.stages) < len(r.saved.Stages)) {
		return nil
	}
	state := savedRun{Settings: r.settings(), Recipe: r.recipe, arrays: map[string][]float32{}}
	for _, s := range r.stages {
		state.Stages = append(state.Stages, s.position)
		all := map[string]weights{}
		for name, n := range s.networks() {
			all[name] = n.unpack()
		}
		for t, w := range s.best {
			all[fmt.Sprint("best", t)] = w
		}
		for name, w := range all {
			if !w.finite() {
				return r.diverged(s)
			}
			for j, array := range w.arrays() {
				state.arrays[s.arrayName(name, j)] = array
			}
		}
	}
	err := checkpoints.SaveState(r.opts.StateFile, state, state.arrays)
	r.lastSaved = time.Now()
	return err
}
