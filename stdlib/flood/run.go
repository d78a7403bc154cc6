package flood

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
)

const (
	// sameTime is the share of the duration within which two output times are one.
	sameTime = 1e-12
	// A checkpoint holds the whole state, so it is taken less often than a small model's.
	checkpointEvery   = 5 * time.Minute
	largestCheckpoint = 6e9
	// progressSteps is how finely each flood reports its progress.
	progressSteps = 1000
)

// batch is the floods of one block, as they run.
type batch struct {
	*study
	out  *outputs
	host plugins.Host

	floods []flood
	// running holds the simulations that have begun and not ended.
	running []*shallow.Simulation
	// workers counts the floods that share the threads.
	workers atomic.Int64

	mutex    sync.Mutex
	progress int
}

// flood is how far one has come.
type flood struct {
	// Maps and Entries count the outputs recorded.
	Maps, Entries int
	Steps         int
	// Progress is out of progressSteps.
	Progress int
	Ended    bool
	// Snapshot is set only in a checkpoint.
	Snapshot *shallow.Snapshot
}

type checkpoint struct {
	Floods []flood
	// Recorded has the values of each filled variable, up to the last that is not zero.
	Recorded [][]float64
}

func newBatch(s *study, out *outputs, host plugins.Host) (*batch, error) {
	b := &batch{study: s, out: out, host: host, floods: make([]flood, s.batch.Size()), running: make([]*shallow.Simulation, s.batch.Size())}
	for _, v := range out.filled {
		v.Values = make([]float64, v.Size())
	}
	state := host.Resume()
	if state == nil {
		return b, nil
	}
	var saved checkpoint
	if err := gob.NewDecoder(bytes.NewReader(state)).Decode(&saved); err != nil {
		return nil, fmt.Errorf("reading the checkpoint: %w", err)
	}
	for i, v := range out.filled {
		copy(v.Values, saved.Recorded[i])
	}
	b.floods = saved.Floods
	for _, f := range b.floods {
		b.progress += f.Progress
	}
	return b, nil
}

func (b *batch) checkpoint() error {
	// Encoding makes copies, for which the flood itself must not be lost.
	if size := b.bytes(b.out, 1); size > largestCheckpoint || b.fits(4*size) != nil {
		b.host.Log("the flood is too large for a checkpoint, so a stopped run will start again")
		return nil
	}
	saved := checkpoint{Floods: slices.Clone(b.floods)}
	for i, s := range b.running {
		if s != nil {
			saved.Floods[i].Snapshot = s.Snapshot()
		}
	}
	for _, v := range b.out.filled {
		values := v.Values
		for len(values) > 0 && values[len(values)-1] == 0 {
			values = values[:len(values)-1]
		}
		saved.Recorded = append(saved.Recorded, values)
	}
	var state bytes.Buffer
	if err := gob.NewEncoder(&state).Encode(saved); err != nil {
		return err
	}
	return b.host.Checkpoint(state.Bytes())
}

// run solves the floods, and stops now and then for a checkpoint.
func (b *batch) run(ctx context.Context) error {
	defer func() {
		for _, s := range b.running {
			if s != nil {
				s.Close()
			}
		}
	}()
	for {
		ended, err := b.stint(ctx)
		if ended || err != nil {
			return err
		}
		if err := cmp.Or(b.checkpoint(), ctx.Err()); err != nil {
			return err
		}
	}
}

// stint works until all floods have ended, one fails, or it is time to stop.
func (b *batch) stint(ctx context.Context) (ended bool, err error) {
	ctx, stop := context.WithTimeout(ctx, checkpointEvery)
	defer stop()
	var next atomic.Int64
	var group sync.WaitGroup
	errs := make([]error, len(b.floods))
	workers := min(b.host.Threads(), len(b.floods))
	for workers > 1 && b.fits(b.bytes(b.out, workers)) != nil {
		workers--
	}
	b.workers.Store(int64(workers))
	for range workers {
		group.Go(func() {
			defer b.workers.Add(-1)
			for i := int(next.Add(1) - 1); i < len(b.floods) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				if errs[i] = b.explain(i, b.advance(ctx, i)); errs[i] != nil {
					stop()
				}
			}
		})
	}
	group.Wait()
	ended = true
	for _, f := range b.floods {
		ended = ended && f.Ended
	}
	return ended, cmp.Or(errs...)
}

// explain says which flood failed, and where.
func (b *batch) explain(index int, err error) error {
	if blowUp, ok := errors.AsType[*shallow.BlowUp](err); ok && blowUp.Cell < 0 {
		err = fmt.Errorf("at %s, the water that comes in allows no time step. Check the units of the rain, inflows and levels", b.when(blowUp.Time))
	} else if ok {
		err = fmt.Errorf("the flood blew up at %s, at %s, where the depth is %.4g m and the speed %.4g m/s. Check the terrain and the inputs there, and their units",
			b.when(blowUp.Time), b.place(blowUp.Cell), blowUp.Depth, blowUp.Speed)
	}
	if err == nil || len(b.batch.Dims) == 0 {
		return err
	}
	which := b.labels.Place(b.batch.Dims, b.batch.Shape, index)
	if mistake, ok := errors.AsType[*dsl.Error](err); ok {
		return dsl.Errorf(mistake.Setting, "for %s: %v", which, err)
	}
	return fmt.Errorf("for %s: %w", which, err)
}

func (b *batch) begin(index int) (*shallow.Simulation, error) {
	problem, err := b.problem(index)
	if err != nil {
		return nil, err
	}
	if gauges := b.out.gaugePeaks; gauges != nil {
		for _, cell := range gauges.cells {
			if problem.IsGap(cell) {
				return nil, dsl.Errorf("gauges", "the gauge in the cell at %s lies in a gap or a solid zone, which never holds water", b.place(cell))
			}
		}
	}
	from := b.floods[index].Snapshot
	b.floods[index].Snapshot = nil
	return shallow.New(problem, from, func() int { return max(1, b.host.Threads()/int(b.workers.Load())) })
}

// advance takes one flood to its end, or as far as it gets before the context ends.
func (b *batch) advance(ctx context.Context, index int) (err error) {
	defer func() { // the runtime's own recovery does not reach this goroutine
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v\n%s", fault, debug.Stack())
		}
	}()
	f := &b.floods[index]
	if f.Ended {
		return nil
	}
	if b.running[index] == nil {
		if b.running[index], err = b.begin(index); err != nil {
			return err
		}
	}
	s := b.running[index]
	for next := b.record(index); !math.IsInf(next, 1); next = b.record(index) {
		if ctx.Err() != nil {
			return nil
		}
		if err := s.Step(next); err != nil {
			return err
		}
		b.report(f, int(progressSteps*s.Time/b.duration))
	}
	b.out.peaks.record(s, index)
	b.out.gaugePeaks.record(s, index)
	s.Close()
	f.Steps, f.Ended, b.running[index] = s.Steps, true, nil
	return nil
}

// record saves whatever is due, and gives the time at which something next is.
func (b *batch) record(index int) (next float64) {
	f, s, o := &b.floods[index], b.running[index], b.out
	upcoming := func(times []float64, done int) float64 {
		if done == len(times) {
			return math.Inf(1)
		}
		return times[done]
	}
	now := s.Time + sameTime*b.duration
	for ; upcoming(o.mapTimes, f.Maps) <= now; f.Maps++ {
		o.fields.record(s, index*len(o.mapTimes)+f.Maps)
	}
	for ; upcoming(o.seriesTimes, f.Entries) <= now; f.Entries++ {
		first, balance := index*len(o.seriesTimes), s.Balance()
		o.gaugeSeries.record(s, first+f.Entries)
		stored := o.balance.Variable("stored").Values[first:]
		stored[f.Entries] = balance.Stored
		for i, volume := range balanceRow(balance, stored[0]) {
			o.volumes[i].Values[first+f.Entries] = volume
		}
	}
	return min(upcoming(o.mapTimes, f.Maps), upcoming(o.seriesTimes, f.Entries))
}

func (b *batch) report(f *flood, progress int) {
	if progress == f.Progress {
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.progress, f.Progress = b.progress+progress-f.Progress, progress
	b.host.Progress(plugins.Progress{Phase: "flood", Done: b.progress, Total: progressSteps * len(b.floods)})
}

// massError is the worst imbalance of any flood, as a share of all the water that it has had.
func (o *outputs) massError() (worst float64) {
	values := func(name string) []float64 { return o.balance.Variable(name).Values }
	stored, rain, inflow := values("stored"), values("rain"), values("inflow")
	for i, imbalance := range values("error") {
		first := i - i%len(o.seriesTimes)
		last := first + len(o.seriesTimes) - 1
		if water := stored[first] + rain[last] + inflow[last]; water > 0 {
			worst = max(worst, math.Abs(imbalance)/water)
		}
	}
	return worst
}
