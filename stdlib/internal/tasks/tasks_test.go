package tasks

import (
	"fmt"
	"slices"
	"testing"
)

func TestTheLowestFailureIsReportedAfterAllBeforeItHaveRun(t *testing.T) {
	for threads := range 6 {
		runs := make([]int, 100)
		err := Share(threads, len(runs), func(_, index int) error {
			if runs[index]++; index >= 40 {
				return fmt.Errorf("task %d", index)
			}
			return nil
		})
		if fmt.Sprint(err) != "task 40" || slices.Min(runs[:41]) != 1 || slices.Max(runs) != 1 || slices.Max(runs[46:]) != 0 {
			t.Errorf("%d threads gave %v after the runs %v", threads, err, runs)
		}
	}
}

func TestAPanicOnAnotherThreadReachesTheCaller(t *testing.T) {
	defer func() {
		if value := recover(); value != "fault" {
			t.Errorf("recovered %v", value)
		}
	}()
	begun := make(chan struct{})
	Share(2, 2, func(thread, _ int) error {
		if thread == 1 {
			close(begun)
			panic("fault")
		}
		<-begun
		return nil
	})
}
