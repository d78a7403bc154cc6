package plugins

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
)

func series(name, units string, x []float64, values ...float64) *Dataset {
	coordinate := NewCoordinate("x", x)
	coordinate.Units = units
	return NewDataset(coordinate, NewVariable(name, []string{"x"}, []int{len(x)}, values))
}

func spelled(d *Dataset) (text string) {
	for _, v := range d.Variables {
		text += fmt.Sprint(v.Name, v.Values)
	}
	return text
}

func TestUnionJoinsByCoordinate(t *testing.T) {
	first := series("a", "m", []float64{1000, 2000}, 1, math.NaN())
	for want, second := range map[string]*Dataset{
		"x[1000 2000]a[1 NaN]b[6 5]":                series("b", "m", []float64{2000 + 1e-8, 1000}, 5, 6),
		"x[500 1000 2000]a[NaN 1 NaN]b[6 NaN 5]":    series("b", "km", []float64{2, 0.5}, 5, 6),
		"x[1000 2000 3000]a[1 2 3]":                 series("a", "m", []float64{1000, 2000, 3000}, 1, 2, 3),
		"a is 1 in one and 4 in the other at x = 1": series("a", "m", []float64{1000}, 4),
		"repeats the value 5":                       series("b", "m", []float64{5, 5}, 1, 2),
		"x: ":                                       series("b", "s", []float64{1}, 1),
	} {
		union, err := Union(first, second)
		if err == nil && spelled(union) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v (%v), want %s", spelled(second), union, err, want)
		}
	}
	if spelled(first) != "x[1000 2000]a[1 NaN]" {
		t.Errorf("an input was changed to %s", spelled(first))
	}
}

func TestBroadcastAndTakeGoByName(t *testing.T) {
	v := NewVariable("v", []string{"x", "y"}, []int{2, 3}, []float64{1, 2, 3, 4, 5, 6})
	for want, got := range map[string]*Variable{
		"[1 4 2 5 3 6]":             v.Broadcast([]string{"y", "x"}, []int{3, 2}),
		"[1 2 3 1 2 3 4 5 6 4 5 6]": v.Broadcast([]string{"x", "z", "y"}, []int{2, 2, 3}),
		"[3 NaN 6 NaN]":             v.Take("y", []int{2, Gap}),
		"[7 7]":                     NewScalar("s", 7).Broadcast([]string{"x"}, []int{2}),
	} {
		if fmt.Sprint(got.Values) != want {
			t.Errorf("got %v, want %s", got.Values, want)
		}
	}
}

func TestReadArrowDoesNotCopy(t *testing.T) {
	var file bytes.Buffer
	values := make([]float64, 1<<20)
	values[len(values)-1] = 5
	if err := NewDataset(NewCoordinate("x", values), NewCoordinate("empty", nil)).WriteArrow(&file); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	dataset, err := ReadArrow(file.Bytes())
	runtime.ReadMemStats(&after)
	if err != nil || dataset.Variable("x").Values[len(values)-1] != 5 || dataset.Variable("empty").Size() != 0 {
		t.Fatal(err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(file.Len()/10) {
		t.Errorf("reading %d bytes allocated %d", file.Len(), allocated)
	}
}
