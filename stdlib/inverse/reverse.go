package inverse

// checkpointBytes is the memory that one level of checkpoints may take.
const checkpointBytes = 64 << 20

// Reverse visits the states count-1, ... 1, 0 of a march, given only the first. advance gives state i+1
// from state i, without changing that. Where the states do not all fit in memory, it keeps evenly spaced
// ones and marches again from each, so memory grows with the logarithm of the count.
func Reverse[S any](first S, stateBytes, count int, advance func(i int, state S) (S, error), visit func(i int, state S) error) error {
	slots := max(8, checkpointBytes/max(stateBytes, 1))
	var sweep func(state S, from, to int) error
	sweep = func(state S, from, to int) (err error) {
		if to-from == 1 {
			return visit(from, state)
		}
		stride, kept := (to-from+slots-1)/slots, []S{state}
		for i := from; from+len(kept)*stride < to; i++ {
			if state, err = advance(i, state); err != nil {
				return err
			}
			if (i+1-from)%stride == 0 {
				kept = append(kept, state)
			}
		}
		for k := len(kept) - 1; k >= 0 && err == nil; k-- {
			err = sweep(kept[k], from+k*stride, min(from+(k+1)*stride, to))
		}
		return err
	}
	return sweep(first, 0, count)
}
