package metric

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

// Pair is a prediction and an observation over the same dimensions and in the same units.
type Pair struct {
	Predicted, Observed *plugins.Variable
	// Coordinates locate both.
	Coordinates *plugins.Dataset
}

// CheckPair checks that the variables in the settings `predicted` and `observed`
// can be compared, and gives the dimensions over which they will be.
func CheckPair(request plugins.DescribeRequest) (dims []string, err error) {
	refs := []dsl.Ref{request.Settings.Ref("predicted"), request.Settings.Ref("observed")}
	p, o := request.Dataset(refs[0]), request.Dataset(refs[1])
	predicted, observed := p.Variables[0], o.Variables[0]
	if predicted.IsText || observed.IsText {
		return nil, dsl.Errorf("observed", "%s and %s must both hold numbers", refs[0], refs[1])
	}
	if _, err := predicted.In(observed.Units); err != nil {
		return nil, dsl.Errorf("observed", "%s cannot be compared with %s: %v", refs[0], refs[1], err)
	}
	varying := func(v *plugins.Variable, other *plugins.Dataset) []string {
		return slices.DeleteFunc(slices.Clone(v.Dims), func(dim string) bool { return isSelected(other, dim) })
	}
	dims, others := varying(predicted, o), varying(observed, p)
	if len(others) > len(dims) {
		dims, others = others, dims
	}
	if !plugins.Subset(others, dims) {
		return nil, dsl.Errorf("observed", "%s lies over %v and %s over %v. Values are matched by the names of their dimensions, so name them alike",
			refs[0], predicted.Dims, refs[1], observed.Dims)
	}
	return dims, nil
}

// isSelected reports whether the dataset was taken at a single value of a dimension.
func isSelected(dataset *plugins.Dataset, dim string) bool {
	v := dataset.Variable(dim)
	return v != nil && v.Coordinate && len(v.Dims) == 0
}

// LoadPair loads what CheckPair accepted, and matches it by coordinates. It keeps the places that both sides have.
func LoadPair(request plugins.RunRequest) (*Pair, error) {
	var sides [2]*plugins.Dataset
	for i, setting := range []string{"predicted", "observed"} {
		var err error
		if sides[i], err = request.Host.Dataset(request.Settings.Ref(setting)); err != nil {
			return nil, err
		}
	}
	if err := checkColumns(request, sides[0], sides[1]); err != nil {
		return nil, err
	}
	for _, name := range sides[0].Names()[1:] {
		if other := sides[1].Variable(name); other != nil && other.IsCoordinate() {
			if err := match(&sides, name); err != nil {
				return nil, err
			}
		}
	}
	predicted, err := sides[0].Variables[0].In(sides[1].Variables[0].Units)
	if err != nil {
		return nil, err
	}
	observed := sides[1].Variables[0]
	for i, dim := range predicted.Dims {
		if j := slices.Index(observed.Dims, dim); j >= 0 && observed.Shape[j] != predicted.Shape[i] {
			return nil, fmt.Errorf("the prediction has %d entries along %s and the observation %d, and they have no coordinate to match them by", predicted.Shape[i], dim, observed.Shape[j])
		}
	}
	dims, shape := plugins.Dims(predicted, observed)
	pair := &Pair{predicted.Broadcast(dims, shape), observed.Broadcast(dims, shape), plugins.NewDataset()}
	for _, side := range sides {
		for _, coordinate := range side.Variables[1:] {
			pair.Coordinates.Set(coordinate)
		}
	}
	return pair, nil
}

// checkColumns refuses to pair rows by position where the observation's table has
// columns, such as x and y, that put them elsewhere than the prediction's points.
func checkColumns(request plugins.RunRequest, predicted, observed *plugins.Dataset) error {
	whole := request.Settings.Ref("observed")
	whole.Variable = ""
	for _, place := range predicted.Variables[1:] {
		if len(place.Dims) != 1 || observed.Variable(place.Name) != nil {
			continue
		}
		table, err := request.Host.Dataset(whole)
		if err != nil {
			return err
		}
		column := table.Variable(place.Name)
		if column == nil || !slices.Equal(column.Dims, place.Dims) {
			continue
		}
		sides := [2]*plugins.Dataset{plugins.NewDataset(place), plugins.NewDataset(column)}
		if rows := place.Dims[0]; predicted.Variable(rows) != nil && table.Variable(rows) != nil {
			sides[0].Set(predicted.Variable(rows))
			sides[1].Set(table.Variable(rows))
		}
		if _, err := plugins.Union(sides[:]...); err != nil {
			return fmt.Errorf("the prediction and the observation are at different points, so predict on the observation's own data: %w", err)
		}
	}
	return nil
}

// match lines the two sides up on one coordinate that both have.
func match(sides *[2]*plugins.Dataset, name string) error {
	observed := sides[1].Variable(name)
	predicted, err := sides[0].Variable(name).In(observed.Units)
	if err != nil {
		return err
	}
	switch {
	case predicted.IsDimension() && observed.IsDimension():
		positions, err := observed.Locate(predicted)
		if err != nil {
			return err
		}
		kept := slices.DeleteFunc(plugins.Positions(len(positions)), func(i int) bool { return positions[i] == plugins.Gap })
		found := slices.DeleteFunc(positions, func(at int) bool { return at == plugins.Gap })
		if len(found) == 0 {
			return fmt.Errorf("the prediction and the observation have no value of %s in common", name)
		}
		for i, taken := range [][]int{kept, found} {
			if !slices.Equal(taken, plugins.Positions(sides[i].Variable(name).Size())) {
				sides[i] = sides[i].Take(name, taken)
			}
		}
	case predicted.IsDimension() && len(observed.Dims) == 0:
		sides[0], err = selectAt(sides[0], predicted, observed)
	case observed.IsDimension() && len(predicted.Dims) == 0:
		sides[1], err = selectAt(sides[1], observed, predicted)
	default:
		if _, err := plugins.Union(plugins.NewDataset(predicted), plugins.NewDataset(observed)); err != nil {
			return fmt.Errorf("the prediction and the observation are at different points: %w", err)
		}
	}
	return err
}

// selectAt keeps the one entry of a dimension at which the other side was taken.
func selectAt(side *plugins.Dataset, dimension, single *plugins.Variable) (*plugins.Dataset, error) {
	positions, err := dimension.Locate(single)
	if err != nil {
		return nil, err
	}
	if positions[0] == plugins.Gap {
		return nil, fmt.Errorf("one side is at %s = %s, where the other has no value", single.Name, single.Label(0))
	}
	return side.Take(dimension.Name, positions), nil
}

// Compared lists the values where there is an observation inside the prediction's domain, among the positions from first up to end.
func (p *Pair) Compared(first, end int) (predicted, observed []float64, err error) {
	for at := first; at < end; at++ {
		prediction, observation := p.Predicted.Values[at], p.Observed.Values[at]
		if p.skips(at) {
			continue
		}
		for _, v := range []*plugins.Variable{p.Predicted, p.Observed} {
			if value := v.Values[at]; is.NotFinite(value) {
				return nil, nil, fmt.Errorf("%s is %v at %s, where there is an observation", v.Name, value, p.Coordinates.Place(v.Dims, v.Shape, at))
			}
		}
		predicted, observed = append(predicted, prediction), append(observed, observation)
	}
	return predicted, observed, nil
}

func (p *Pair) skips(at int) bool {
	return math.IsNaN(p.Observed.Values[at]) || math.IsNaN(p.Predicted.Values[at]) && p.Predicted.Attrs[pointwise.GapsAttr] != ""
}

// clock is the coordinate that orders a dimension, or nil.
func (p *Pair) clock(dim string) *plugins.Variable {
	for _, v := range []*plugins.Variable{period.Time(p.Coordinates), p.Coordinates.Variable(dim)} {
		if v != nil && !v.IsText && slices.Equal(v.Dims, []string{dim}) {
			return v
		}
	}
	return nil
}

// inOrder sorts the pair along a dimension.
func (p *Pair) inOrder(dim string) *Pair {
	clock := p.clock(dim)
	if clock == nil || slices.IsSorted(clock.Values) {
		return p
	}
	order := plugins.Positions(clock.Size())
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(clock.Values[a], clock.Values[b]) })
	return &Pair{p.Predicted.Take(dim, order), p.Observed.Take(dim, order), p.Coordinates.Take(dim, order)}
}

// times are those of what Compared lists for one series along the last dimension.
func (p *Pair) times(first, end int) (times []float64, dates bool) {
	clock := p.clock(p.Observed.Dims[len(p.Observed.Dims)-1])
	for at := first; at < end; at++ {
		switch {
		case p.skips(at):
		case clock == nil:
			times = append(times, float64(at))
		default:
			times = append(times, clock.Values[at-first])
		}
	}
	return times, clock != nil && clock.IsDate()
}
