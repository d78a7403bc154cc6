package view

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime"
)

func duration(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < time.Second:
		return max(d, time.Millisecond).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// pace estimates the time left from the rate since the phase began.
type pace struct {
	phase string
	since time.Time
	done  int
	shown time.Time
}

func (p *pace) observe(progress plugins.Progress) {
	if p.since.IsZero() || progress.Phase != p.phase {
		p.phase, p.since, p.done = progress.Phase, time.Now(), progress.Done
	}
}

func (p *pace) describe(progress plugins.Progress) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %d/%d", progress.Phase, progress.Done, progress.Total))
	if progress.Loss != 0 {
		text += fmt.Sprintf(", loss %.2e", progress.Loss)
	}
	if steps := progress.Done - p.done; steps > 0 {
		left := time.Since(p.since).Seconds() / float64(steps) * float64(progress.Total-progress.Done)
		text += ", " + time.Duration(left*float64(time.Second)).Round(time.Second).String() + " left"
	}
	return text
}

// throttle lets a stage's progress through once in a while, for logs.
type throttle struct {
	every time.Duration
	paces map[string]*pace
}

func newThrottle(every time.Duration) throttle { return throttle{every, map[string]*pace{}} }

func (t throttle) allows(event runtime.Event) bool {
	if event.Type != runtime.Progressed {
		return true
	}
	p := t.paces[event.Address]
	if p == nil {
		p = &pace{shown: time.Now()}
		t.paces[event.Address] = p
	}
	if p.observe(*event.Progress); time.Since(p.shown) < t.every {
		return false
	}
	p.shown = time.Now()
	return true
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// bars shows a bar for each running stage that reports progress.
type bars struct {
	out      io.Writer
	progress *mpb.Progress
	running  map[string]*bar
}

type bar struct {
	*mpb.Bar
	pace   pace
	status atomic.Pointer[string]
}

func newBars(out io.Writer) *bars {
	if !isTerminal(out) {
		return nil
	}
	return &bars{out: out, running: map[string]*bar{}}
}

func (b *bars) showing() bool { return b != nil && b.progress != nil }

func (b *bars) update(event runtime.Event) {
	current := b.running[event.Address]
	switch event.Type {
	case runtime.Progressed:
		if current == nil && len(b.running) == barsShown {
			return
		} else if current == nil {
			current = b.add(event.Address)
		}
		current.pace.observe(*event.Progress)
		current.status.Store(new(" " + current.pace.describe(*event.Progress)))
		current.SetTotal(int64(event.Total), false)
		current.SetCurrent(int64(event.Done))
	case runtime.Finished, runtime.Failed, runtime.Interrupted:
		if current != nil {
			current.Abort(true)
			delete(b.running, event.Address)
		}
		if len(b.running) == 0 {
			b.close()
		}
	}
}

// shortName leaves room for the loss and the time left. It keeps the end, which tells the members of a sweep apart.
func shortName(address string) string {
	const most = 26
	if runes := []rune(address); len(runes) > most {
		return "…" + string(runes[len(runes)-most+1:])
	}
	return address
}

func (b *bars) add(address string) *bar {
	if b.progress == nil {
		b.progress = mpb.New(mpb.WithOutput(b.out), mpb.WithWidth(24))
	}
	added := &bar{}
	added.status.Store(new(""))
	// The carriage return undoes the shift that the terminal's echo of a key, such as ^C, makes.
	added.Bar = b.progress.AddBar(0, mpb.PrependDecorators(decor.Name("\r"+shortName(address)+" ")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *added.status.Load() })))
	b.running[address] = added
	return added
}

func (b *bars) close() {
	if !b.showing() {
		return
	}
	for _, left := range b.running {
		left.Abort(true)
	}
	b.progress.Wait()
	b.progress = nil
}
