package inverse

import "testing"

func TestReverseVisitsEveryStateWithFewCheckpoints(t *testing.T) {
	for _, count := range []int{1, 2, 8, 9, 63, 65, 4000} {
		next, advances := count-1, 0
		err := Reverse(0, checkpointBytes, count, func(i, state int) (int, error) {
			advances++
			return state + i, nil
		}, func(i, state int) error {
			if i != next || state != i*(i-1)/2 {
				t.Fatalf("of %d, state %d was %d when %d was due", count, i, state, next)
			}
			next--
			return nil
		})
		if err != nil || next != -1 || advances > 4*count {
			t.Errorf("of %d: %v, %d left, %d advances", count, err, next+1, advances)
		}
	}
}
