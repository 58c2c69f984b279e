package scoring

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// A Jury is the people of a jury file: together one audience, and each an
// audience of their own. It never changes.
type Jury struct {
	Audience model.Audience

	model   *model.Model
	jurors  []model.Juror
	weights []float64
	index   map[string]int
	folded  map[string]string // each name by its fold
}

// LoadJury reads a file that the annotators command wrote for m.
func LoadJury(ctx context.Context, m *model.Model, path string, read data.Options) (*Jury, error) {
	people := m.Card().People
	if people == nil {
		return nil, fault.Badf("--jury needs a model that knows of annotators, and this one does not: train it on ratings or votes that name theirs")
	}
	j := &Jury{model: m, index: map[string]int{}, folded: map[string]string{}}
	err := read.ReadJury(ctx, path, m.Checksum(), people.Axes, func(name string, place []float64, weight float64) {
		juror := model.Juror{Annotator: name, Offset: place[0], Slope: place[1], Noise: place[2], Axes: place[3:]}
		j.index[name], j.folded[fold(name)] = len(j.jurors), name
		j.jurors, j.weights = append(j.jurors, juror), append(j.weights, weight)
	})
	if err != nil {
		return nil, err
	}
	if j.Audience, err = m.Jury(j.jurors, j.weights); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

// Len is the number of people.
func (j *Jury) Len() int { return len(j.jurors) }

// Digest changes with anything in the file that a score depends on.
func (j *Jury) Digest() string {
	sum := sha256.New()
	for i, juror := range j.jurors {
		fmt.Fprintf(sum, "%#v %v\n", juror, j.weights[i])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// find looks a person up as the ratings spell them. On one side only, a name
// such as =x may have the apostrophe that guards it in a CSV file.
func (j *Jury) find(name string) (int, bool) {
	name = data.TextID(name).Key()
	if i, ok := j.index[name]; ok {
		return i, true
	}
	other, guarded := strings.CutPrefix(name, "'")
	if strings.IndexAny(strings.TrimSpace(other), "=+-@＝＋－＠") != 0 {
		return 0, false
	}
	if !guarded {
		other = "'" + name
	}
	i, ok := j.index[other]
	return i, ok
}

// person returns one member as an audience, whatever their weight.
func (j *Jury) person(name string) (model.Audience, bool) {
	i, ok := j.find(name)
	if !ok {
		return model.Audience{}, false
	}
	alone, _ := j.model.Jury(j.jurors[i:i+1], nil) // the whole jury passed
	return alone, true
}

// Members returns those who have a weight, under the names by which annotators has them.
func (j *Jury) Members(annotators []string) (jurors []model.Juror, weights []float64) {
	named := slices.Clone(j.jurors)
	for _, name := range annotators {
		if i, ok := j.find(name); ok {
			named[i].Annotator = name
		}
	}
	for i, weight := range j.weights {
		if weight > 0 {
			jurors, weights = append(jurors, named[i]), append(weights, weight)
		}
	}
	return jurors, weights
}

// Outsiders counts the annotators who are not among the Members.
func (j *Jury) Outsiders(annotators []string) (n int) {
	for _, name := range annotators {
		if i, ok := j.find(name); !ok || j.weights[i] == 0 {
			n++
		}
	}
	return n
}

// describeUnknown is describeGroups for people.
func (j *Jury) describeUnknown(names []string, more bool, consequence string) string {
	return fmt.Sprintf("unknown annotator %s: %s (the jury has %d, such as %s)",
		listNames(names, more), consequence, j.Len(), listNames([]string{j.jurors[0].Annotator}, false))
}

// AudienceColumn returns the column that names each row's audience, or "":
// a group or, with a jury, a person.
func (o Options) AudienceColumn(groupColumn, annotatorColumn string) (string, error) {
	switch {
	case o.Jury == nil && annotatorColumn != "":
		return "", fault.Badf("--annotator-column needs the people that it names: give --jury FILE, made by pluralrm annotators MODEL DATA -o FILE")
	case o.Jury == nil:
		return groupColumn, nil
	case groupColumn != "":
		return "", fault.Badf("--jury and --group-column both name an audience; keep one, or score each row for a person with --annotator-column")
	}
	return annotatorColumn, nil
}
