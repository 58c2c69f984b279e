package scoring

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A Shard is one input of a batch job and the file that its scores go to.
type Shard struct{ Input, Output string }

// PlanShards names an output in dir for each input: the input's own name, with
// the extension that extension returns for the input's. If two inputs have one
// name, all keep the folders that tell them apart.
func PlanShards(inputs []string, dir string, extension func(input string) string) ([]Shard, error) {
	names, taken, clash := make([]string, len(inputs)), map[string]bool{}, false
	for i, input := range inputs {
		names[i] = filepath.Base(input)
		clash = clash || taken[names[i]]
		taken[names[i]] = true
	}
	if clash {
		names = seq.Map(atomicfile.BelowCommonFolder(inputs), func(name string) string { return strings.ReplaceAll(name, ":", "") })
	}
	shards, inputOf := make([]Shard, len(inputs)), map[string]string{}
	for i, name := range names {
		for _, packed := range []string{".gz", ".zst", ".bz2"} {
			name = strings.TrimSuffix(name, packed)
		}
		ext := filepath.Ext(name)
		output := filepath.Join(dir, strings.TrimSuffix(name, ext)+extension(ext))
		// Some file systems ignore letter case.
		if other, ok := inputOf[strings.ToLower(output)]; ok {
			return nil, fault.Badf("%s and %s would both be scored into %s: rename one, or score them into different folders", other, inputs[i], output)
		}
		shards[i], inputOf[strings.ToLower(output)] = Shard{inputs[i], output}, inputs[i]
	}
	return shards, nil
}

// A Stamp tells whether a file has changed, without reading it.
type Stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

// StampOf returns the zero Stamp for a file that is missing or is not a regular one.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Stamp{}
	}
	return Stamp{info.Size(), info.ModTime().UnixNano()}
}

// A receipt lies beside a finished output and says what it was made from. It
// is written last, and it names the output as it was then, so a crash at any
// moment leads at worst to scoring a shard again.
type receipt struct {
	Job    string `json:"job"`
	Input  Stamp  `json:"input"`
	Output Stamp  `json:"output"`
}

func (s Shard) receiptPath() string {
	dir, name := filepath.Split(s.Output)
	return dir + "." + name + ".done"
}

// ErrBusy is the error for a shard that another job is writing.
var ErrBusy = errors.New("another job is writing it; run this one again when that has ended, or give it a folder of its own")

// lock keeps other jobs from the shard. The system frees the lock of a job that is killed.
func (s Shard) lock() (unlock func(), err error) {
	path := strings.TrimSuffix(s.receiptPath(), "done") + "lock"
	for lock := flock.New(path, flock.SetPermissions(0o666)); ; _ = lock.Unlock() {
		if locked, err := lock.TryLock(); err != nil {
			return func() {}, nil // some network file systems have no locks, and a folder that cannot be written is reported next
		} else if !locked {
			return nil, fault.Badf("%s: %w", s.Output, ErrBusy)
		}
		// Its last holder removes the file, and a lock on that one guards nothing.
		held, _ := lock.Stat()
		if current, err := os.Stat(path); err == nil && os.SameFile(held, current) {
			return func() { _ = os.Remove(path); _ = lock.Unlock() }, nil
		}
	}
}

// Do calls score to write the shard's output, unless the same job has already
// made it from the input as it is now. It reports whether it did.
func (s Shard) Do(job string, score func() error) (bool, error) {
	var now receipt
	done := func() bool {
		var was receipt
		now = receipt{job, StampOf(s.Input), StampOf(s.Output)}
		text, err := os.ReadFile(s.receiptPath())
		return err == nil && json.Unmarshal(text, &was) == nil && was == now && now.Input != (Stamp{})
	}
	if done() {
		return false, nil
	}
	if err := os.MkdirAll(filepath.Dir(s.Output), 0o777); err != nil {
		return false, fault.Badf("cannot write %s: %w", s.Output, err)
	}
	unlock, err := s.lock()
	if err != nil {
		return false, err
	}
	defer unlock()
	if done() { // by the job that held the lock
		return false, nil
	}
	_ = os.Remove(s.receiptPath()) // file times may be too coarse to tell two outputs apart
	if err := score(); err != nil {
		return false, err
	}
	now.Output = StampOf(s.Output)
	err = atomicfile.Write(s.receiptPath(), func(w io.Writer) error { return json.NewEncoder(w).Encode(now) })
	atomicfile.RemoveLeftovers(s.Output)
	return true, err
}
