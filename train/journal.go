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
	"strconv"
	"strings"
	"sync"
	"time"

	"pluralrm/annotators"
	"pluralrm/checkpoints"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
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

// A journal follows the stages of a run, saves them to the state file, and
// gives them back to a run that resumes.
type journal struct {
	// plan has the saved run's recipe, if there is one.
	plan
	settings  func() map[string]string
	stages    []*stage
	saved     savedRun
	lastSaved time.Time
}

const settingAnnotators = "the annotators or --no-annotators"

func (p plan) settings() map[string]string {
	if len(p.attributes) == 1 {
		return p.settingsOf(p.attributes[0])
	}
	settings := p.settingsOf(attribute{set: p.set, lowerIsBetter: p.opts.LowerIsBetter})
	for k, a := range p.attributes {
		for name, value := range p.settingsOf(a) {
			settings[name] += fmt.Sprintf(" %d:%x", k, sha256.Sum256([]byte(value)))
		}
		settings["--attributes"] += a.name + ","
	}
	return settings
}

func (p plan) settingsOf(a attribute) map[string]string {
	o, c := &p.opts, p.recipe
	settings := map[string]string{}
	for name, value := range map[string]any{
		"the data": a.set.Fingerprint(), "--preset": c.Preset, "--likelihood": p.kind, "--bins": o.Bins,
		"--hidden": o.Hidden, "--epochs": o.Epochs, "--batch-size": o.BatchSize,
		"--lr": o.LearningRate, "--weight-decay": o.WeightDecay, "--var-floor": c.VarFloor, "--var-floor-weight": c.VarFloorWeight,
		"--val-share": []any{c.Holdout, c.ValShare}, "--seed": c.Seed, "--split-seed": c.SplitSeed, "--precision": c.Precision,
		"--init-from": c.InitFrom, "--balance-groups": c.BalanceGroups, "--no-groups": o.NoGroups, "--lower-is-better": a.lowerIsBetter,
		"--contested-share": c.ContestedShare, "--contested-threshold": o.ContestedThreshold, "--prompt-threshold": o.PromptThreshold,
	} {
		text, _ := json.Marshal(value) // plain values, checked to be finite
		settings[name] = string(text)
	}
	if settings[settingAnnotators] = ""; p.modelsAnnotators(a.set) {
		settings[settingAnnotators] = annotators.Of(a.set).Fingerprint()
	}
	if joined := seq.Where(a.set.Len(), func(i int) bool { return a.set.Copy(i) != a.set.Original(i) }); joined != nil {
		settings["the near-duplicates that share a fold"] = strconv.Itoa(len(joined))
	}
	if a.validation != nil {
		settings["--val"] = a.validation.Fingerprint()
	}
	if o.GroupFeatures != nil {
		settings["--group-features"] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, *o.GroupFeatures)))
	}
	return settings
}

// openJournal reads the state to resume from, if there is one, and refuses that of another run.
func openJournal(p plan) (j *journal, err error) {
	j = &journal{plan: p, settings: sync.OnceValue(p.settings), lastSaved: time.Now()}
	if _, err := os.Stat(p.opts.StateFile); !p.opts.Resume || errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	saved := &j.saved
	if saved.arrays, err = checkpoints.LoadState(p.opts.StateFile, saved); err != nil {
		return nil, err
	}
	now := j.settings()
	names := maps.Clone(now)
	delete(names, settingAnnotators) // a file without this setting has no stage that depends on it
	maps.Copy(names, saved.Settings)
	maps.DeleteFunc(names, func(name, _ string) bool { return now[name] == saved.Settings[name] })
	if len(names) > 0 {
		return nil, fault.Badf("%s is from a run that differs in %s: repeat that run's command, or leave out --resume to start again",
			j.opts.StateFile, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
	}
	if c := saved.Recipe; min(len(c.Ensembles), c.FoldModels, c.Hidden, c.BatchSize) < 1 || c.Together < 0 || c.Preset != p.recipe.Preset || c.FoldModels > math.MaxInt8 || c.Hidden > maxHidden {
		return nil, j.misfit()
	}
	j.recipe = saved.Recipe
	return j, nil
}

func (j *journal) misfit() error {
	return fault.Badf("%s does not fit this run: leave out --resume to start again", j.opts.StateFile)
}

// networks names the packed networks that a stage needs to go on.
func (s *stage) networks() map[string]*network {
	return map[string]*network{"trained": &s.optimiser.trained, "first": &s.optimiser.first, "second": &s.optimiser.second, "averaged": &s.optimiser.averaged}
}

var arrayNames = []string{"trunk.weight", "trunk.bias", "heads.weight", "heads.bias"}

func (s *stage) arrayName(network string, array int) string {
	return fmt.Sprintf("%s%s%d.%s.%s", s.scope, s.name, s.ensemble+1, network, arrayNames[array])
}

// begin adds a stage, puts it where the saved run left it, and reports whether that had begun it.
func (j *journal) begin(s *stage) (bool, error) {
	if j.stages = append(j.stages, s); len(j.stages) > len(j.saved.Stages) {
		return false, nil
	}
	saved := j.saved.Stages[len(j.stages)-1]
	saved.rule = s.rule
	s.position = saved
	whole := len(s.BestLoss) == len(s.best) && len(s.BestEpoch) == len(s.best) && min(s.Epoch, s.Batch, s.Step) >= 0
	read := func(name string) weights {
		w := s.optimiser.trained.unpack()
		for k, array := range w.arrays() {
			saved := j.saved.arrays[s.arrayName(name, k)]
			whole = whole && len(saved) == len(array)
			copy(array, saved)
		}
		return w
	}
	for name, n := range s.networks() {
		*n = read(name).pack()
	}
	for t := range s.best {
		s.best[t] = kept{weights: read(fmt.Sprint("best", t))}
	}
	if !whole {
		return false, j.misfit()
	}
	return true, nil
}

// saveIfDue is called between steps. It ends the run if its context has.
func (j *journal) saveIfDue(ctx context.Context) error {
	every := j.opts.SaveEvery
	if every == 0 {
		every = 30 * time.Second
	}
	if ctx.Err() != nil || j.opts.StateFile == "" || time.Since(j.lastSaved) < every {
		return ctx.Err()
	}
	return j.save()
}

func (j *journal) save() error {
	// A file that is further on than the stages yet restored must stay.
	if j.opts.StateFile == "" || len(j.stages) == 0 || len(j.stages) < len(j.saved.Stages) {
		return nil
	}
	state := savedRun{Settings: j.settings(), Recipe: j.recipe, arrays: map[string][]float32{}}
	for _, s := range j.stages {
		state.Stages = append(state.Stages, s.position)
		all := map[string]weights{}
		for name, n := range s.networks() {
			all[name] = n.unpack()
		}
		for t, w := range s.best {
			all[fmt.Sprint("best", t)] = w.weights
		}
		for name, w := range all {
			if !w.finite() {
				return diverged(j.recipe, s.Epoch+1)
			}
			for k, array := range w.arrays() {
				state.arrays[s.arrayName(name, k)] = array
			}
		}
	}
	err := checkpoints.SaveState(j.opts.StateFile, state, state.arrays)
	j.lastSaved = time.Now()
	return err
}
