package metric

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	peakSpacing = 100
	// The window about a peak is the larger of these, in steps and in seconds.
	peakWindowSteps   = 3
	peakWindowSeconds = 12 * 3600
)

// peakTiming takes increasing times. It passes over a peak whose window meets a gap or an end of the record.
func peakTiming(times []float64, dates bool, predicted, observed []float64) float64 {
	step := math.Inf(1)
	for i := 1; i < len(times); i++ {
		step = min(step, times[i]-times[i-1])
	}
	window := peakWindowSteps
	if dates {
		window = max(window, int(min(peakWindowSeconds/step, float64(len(times)))))
	}
	// Months differ in length, so a gap is an interval well over the shortest.
	unbroken := func(from, to int) bool {
		for i := from; i < to; i++ {
			if times[i+1]-times[i] > 1.5*step {
				return false
			}
		}
		return true
	}
	offsets, count := 0.0, 0.0
	for _, at := range peaks(observed, math.Sqrt(spread(observed))) {
		if at < window || at+window >= len(times) || !unbroken(at-window, at+window) {
			continue
		}
		if count++; predicted[at] <= max(predicted[at-1], predicted[at+1]) {
			offsets += math.Abs(float64(floats.MaxIdx(predicted[at-window:at+window+1]) - window))
		}
	}
	return offsets / count
}

// peaks finds the local maxima that have no higher one nearby, and that stand out by at least the given prominence.
func peaks(values []float64, prominence float64) []int {
	var maxima []int
	for first, last := 1, 1; first < len(values)-1; first = last + 1 {
		for last = first; last < len(values)-1 && values[last+1] == values[first]; {
			last++
		}
		if last < len(values)-1 && values[first] > max(values[first-1], values[last+1]) {
			maxima = append(maxima, (first+last)/2)
		}
	}
	slices.SortStableFunc(maxima, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	var kept []int
	crowded := make([]bool, len(values))
	for _, at := range maxima {
		if crowded[at] {
			continue
		}
		for i := max(at-peakSpacing+1, 0); i < min(at+peakSpacing, len(values)); i++ {
			crowded[i] = true
		}
		if fall(values, at, -1, prominence) && fall(values, at, 1, prominence) {
			kept = append(kept, at)
		}
	}
	return kept
}

// fall reports whether the values on one side of a peak drop by a depth before they rise above it.
func fall(values []float64, peak, direction int, depth float64) bool {
	for at := peak; at >= 0 && at < len(values) && values[at] <= values[peak]; at += direction {
		if values[peak]-values[at] >= depth {
			return true
		}
	}
	return false
}
