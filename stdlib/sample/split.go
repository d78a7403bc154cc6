package sample

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Split is data "split".
type Split struct{}

const defaultFraction = 0.8

// Schema implements plugins.Type.
func (Split) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "data", Type: "split", Doc: "Divides a dataset into `.train` and `.test`: in unbroken blocks along time, and otherwise at random.",
		Attributes: []dsl.Attribute{
			{Name: "from", Type: dsl.Datasets, Required: true, Doc: "The dataset."},
			{Name: "over", Type: dsl.Any,
				Doc: "The dimension to divide, a list of several, or a table's column, whose rows of one value then stay together. By default time, or the only dimension."},
			{Name: "fraction", Type: dsl.Number, Min: new(0.0), Max: new(1.0), Doc: "The share that goes to `.train`; by default 0.8. Along time, it is the earlier part."},
			{Name: "folds", Type: dsl.Integer, Min: new(2.0), Max: new(float64(plugins.MaxElements)), Doc: "The number of equal parts for cross-validation."},
			{Name: "fold", Type: dsl.Integer, Min: new(0.0), Doc: "Which of those parts is `.test`, counted from 0. Use `for_each = range(folds)` to get them all."},
			{Name: "forward", Type: dsl.Bool, Doc: "Along time, train only on what comes before `.test`. The record is cut into `folds` + 1 parts, of which the first is never tested."},
			{Name: "gap", Type: dsl.Integer, Min: new(0.0), Doc: "The number of time steps on each side of `.test` that are left out of `.train`."},
			dsl.Seed,
		}}
}

// division is a split's settings, read against a dataset or its header.
type division struct {
	*positions
	settings *dsl.Settings
	// key names each position's group. If it is nil, each position is its own.
	key    *plugins.Variable
	inTime bool
	chosen []string
}

func newDivision(settings *dsl.Settings, data *plugins.Dataset) (*division, error) {
	d := &division{settings: settings}
	over := settings.Texts("over")
	if name := settings.Text("over"); name != "" {
		over = []string{name}
	}
	time := period.Time(data)
	if dims, _ := plugins.Dims(data.Variables...); !settings.Has("over") && (time != nil || len(dims) == 1) {
		if over = dims; time != nil {
			over = []string{time.Name}
		}
		d.chosen = append(d.chosen, "over = "+over[0])
	}
	d.inTime = time != nil && slices.Contains(over, time.Name)
	switch {
	case len(over) == 0:
		return nil, dsl.Errorf("over", `say which dimension to divide, as over = "basin"`)
	case d.inTime && len(over) > 1:
		return nil, dsl.Errorf("over", "%s is divided in unbroken blocks, so it cannot be divided together with other dimensions", time.Name)
	case settings.Has("gap") && !d.inTime:
		return nil, dsl.Errorf("gap", "gap applies only to a split along time")
	case settings.Bool("forward") && !(d.inTime && settings.Has("folds")):
		return nil, dsl.Errorf("forward", "forward applies only to folds along time")
	case settings.Has("fraction") && settings.Has("folds"):
		return nil, dsl.Errorf("fraction", "give fraction or folds, not both")
	case settings.Has("folds") != settings.Has("fold"):
		return nil, dsl.Errorf("", "folds and fold go together: write for_each = range(5), folds = 5 and fold = each.value")
	case settings.Has("folds") && settings.Int("fold") >= settings.Int("folds"):
		return nil, dsl.Errorf("fold", "fold counts from 0, so the last is %d", settings.Int("folds")-1)
	case !settings.Has("fraction") && !settings.Has("folds"):
		d.chosen = append(d.chosen, fmt.Sprint("fraction = ", defaultFraction))
	}
	if key := data.Variable(over[0]); len(over) == 1 && key != nil && len(key.Dims) == 1 {
		d.key, over = key, key.Dims
	}
	var err error
	d.positions, err = newPositions(data, over, "")
	return d, err
}

// block is the run of groups that is held out.
func (d *division) block(groups int) (first, end int, err error) {
	setting, fraction := "fraction", defaultFraction
	if d.settings.Has("fraction") {
		fraction = d.settings.Number("fraction")
	}
	first, end = int(math.Round(fraction*float64(groups))), groups
	folds, fold := d.settings.Int("folds"), d.settings.Int("fold")
	forward := d.settings.Bool("forward")
	if forward {
		folds, fold = folds+1, fold+1
	}
	if folds > 0 {
		setting, first, end = "folds", fold*groups/folds, (fold+1)*groups/folds
	}
	if gap := d.settings.Int("gap"); first == end || folds > groups || first <= gap && (forward || end+gap >= groups) {
		return 0, 0, dsl.Errorf(setting, "with %d to divide, one side of the split would be empty", groups)
	}
	return first, end, nil
}

// Describe implements plugins.Type.
func (Split) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	d, err := newDivision(request.Settings, request.Dataset(request.Settings.Refs("from")...))
	if err != nil {
		return nil, err
	}
	if d.count != plugins.UnknownLength {
		_, _, err = d.block(d.count) // there are no more groups than positions
	}
	header := d.header(plugins.UnknownLength)
	return &plugins.Description{Parts: map[string]*plugins.Dataset{"train": header, "test": header}, Chosen: d.chosen}, err
}

// Run implements plugins.Stage.
func (Split) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings := request.Settings
	data, err := request.Host.Dataset(settings.Refs("from")...)
	if err != nil {
		return nil, dsl.Errorf("from", "%v", err)
	}
	d, err := newDivision(settings, data)
	if err != nil {
		return nil, err
	}
	ranks, groups, err := d.groups()
	if err != nil {
		return nil, err
	}
	first, end, err := d.block(groups)
	if err != nil {
		return nil, err
	}
	places := plugins.Positions(groups)
	if !d.inTime {
		places = seeded.New(settings.Int("seed"), "split").Perm(groups)
	}
	var train, test []int
	gap := settings.Int("gap")
	for position, rank := range ranks {
		if place := places[rank]; first <= place && place < end {
			test = append(test, position)
		} else if place < first-gap || place >= end+gap && !settings.Bool("forward") {
			train = append(train, position)
		}
	}
	return &plugins.Result{Parts: map[string]*plugins.Dataset{"train": d.take(train), "test": d.take(test)},
		Summary: fmt.Sprintf("%d to train, %d to test", len(train), len(test))}, nil
}

// groups ranks each position by its key, so the order of a file's rows does not affect the split.
func (d *division) groups() (ranks []int, count int, err error) {
	switch {
	case d.key == nil:
		return plugins.Positions(d.count), d.count, nil
	case d.key.IsText:
		ranks, count = rank(d.key.Text)
	default:
		if at := slices.IndexFunc(d.key.Values, math.IsNaN); at >= 0 {
			return nil, 0, dsl.Errorf("over", "%s has a gap at %s", d.key.Name, d.data.Place(d.key.Dims, d.key.Shape, at))
		}
		ranks, count = rank(d.key.Values)
	}
	return ranks, count, nil
}

func rank[T cmp.Ordered](keys []T) (ranks []int, count int) {
	distinct := slices.Compact(slices.Sorted(slices.Values(keys)))
	ranks = make([]int, len(keys))
	for i, key := range keys {
		ranks[i], _ = slices.BinarySearch(distinct, key)
	}
	return ranks, len(distinct)
}
