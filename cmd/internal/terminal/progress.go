package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Progress shows how long work is going, if there is a terminal to show it on.
// It is for one goroutine. A failure to show it is no error.
type Progress struct {
	bar         *progressbar.ProgressBar // nil without a terminal
	done, total int64
}

// Counting returns a Progress in entries.
func Counting(w io.Writer, doing string) *Progress {
	return newProgress(w, doing, progressbar.OptionShowIts(), progressbar.OptionSetItsString("entries"))
}

// Copying returns a Progress in bytes, which counts those written to it.
func Copying(w io.Writer, doing string) *Progress {
	return newProgress(w, doing, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true))
}

func newProgress(w io.Writer, doing string, options ...progressbar.Option) *Progress {
	if !Is(w) {
		return &Progress{}
	}
	return &Progress{bar: progressbar.NewOptions64(-1, append(options,
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(doing), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish(),
	)...)}
}

// Expect says about how much there is to do.
func (p *Progress) Expect(total int64) {
	if p.bar != nil && total > p.done {
		p.total = total
		p.bar.ChangeMax64(total + 1) // a full bar would vanish while the work goes on
	}
}

// Add counts work that is done.
func (p *Progress) Add(n int) {
	if p.done += int64(n); p.total > 0 {
		p.done = min(p.done, p.total)
	}
	if p.bar != nil {
		_ = p.bar.Set64(p.done)
	}
}

func (p *Progress) Write(b []byte) (int, error) {
	p.Add(len(b))
	return len(b), nil
}

// Close takes the display away.
func (p *Progress) Close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// Phases returns a function that shows how many entries of a phase are done, until that
// is all of them. Without a terminal it prints a line once a phase has taken a second,
// and every few after that.
func Phases(w io.Writer) func(phase string, done, total int64) {
	if Is(w) {
		var p *Progress
		return func(phase string, done, total int64) {
			if p == nil {
				p = Counting(w, phase)
				p.Expect(total)
			}
			p.Add(int(done - p.done))
			if done == total {
				p.Close()
				p = nil
			}
		}
	}
	var next time.Time
	return func(phase string, done, total int64) {
		switch now := time.Now(); {
		case done == total:
			next = time.Time{}
		case next.IsZero():
			next = now.Add(time.Second)
		case now.After(next):
			next = now.Add(5 * time.Second)
			fmt.Fprintf(w, "%s: %d of %d\n", phase, done, total)
		}
	}
}
