package fit

// Work is in proportion to the time that the schedule takes, if every phase runs to its end.
func (s Schedule) Work(weights int) (work float64) {
	for _, phase := range s {
		work += float64(phase.Steps) * float64(max(weights, 1))
	}
	return work
}
