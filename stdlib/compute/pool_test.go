package compute

import (
	"sync/atomic"
	"testing"
)

func TestEveryTaskRunsOnceWhileTheThreadsChange(t *testing.T) {
	call := 0
	pool := NewPool(func() int { return 1 + call%5 })
	defer pool.Close()
	for ; call < 3000; call++ {
		runs := make([]atomic.Int32, call%23)
		pool.Do(len(runs), func(_, index int) { runs[index].Add(1) })
		for index := range runs {
			if count := runs[index].Load(); count != 1 {
				t.Fatalf("in call %d, task %d of %d ran %d times", call, index, len(runs), count)
			}
		}
	}
}
