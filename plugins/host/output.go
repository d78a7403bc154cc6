package host

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	keptBytes = 4 << 10
	keptLines = 20
	// A plugin floods its output once it is floodBurst bytes ahead of floodRate bytes a second.
	floodBurst = 32 << 20
	floodRate  = 64 << 10
)

// output keeps the end of what a plugin prints.
type output struct {
	onFlood func(error)

	mu      sync.Mutex
	tail    []byte
	ahead   float64
	written time.Time
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	o.tail = append(o.tail, data[max(len(data)-keptBytes, 0):]...)
	o.tail = o.tail[max(len(o.tail)-keptBytes, 0):]
	o.mu.Unlock()
	o.count(len(data))
	return len(data), nil
}

// count charges bytes against the plugin's allowance.
func (o *output) count(size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ahead, o.written = max(o.ahead-floodRate*time.Since(o.written).Seconds(), 0)+float64(size), time.Now()
	if o.ahead > floodBurst {
		o.onFlood(fmt.Errorf("it flooded its output, with over %d MiB in a short time", floodBurst>>20))
	}
}

func (o *output) lastWritten() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written
}

// quote is the last lines, to follow a message.
func (o *output) quote() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines := strings.FieldsFunc(string(o.tail), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return "It printed nothing."
	}
	quoted := "Its last output:"
	for _, line := range lines[max(len(lines)-keptLines, 0):] {
		quoted += fmt.Sprintf("\n  | %.240s", printable(line))
	}
	return quoted + "\nEnd of its output."
}

// printable keeps a plugin's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
