package weircmd

import (
	"fmt"
	"strings"

	"github.com/weirmq/weir/internal/repair"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const logGapWarning = `Part of the log is unreadable, so it cannot be told how many entries those ranges held, if any. Groups
made in that part are gone, and so are streams made there and not used again. Expiry times and retention
that clients set before it are cleared. The entries, streams and groups that follow it are kept. All other
changes from there on are undone: deleted and trimmed entries come back, delayed entries may be appended
again, and groups go back to where they stood.
`

// report words what verify and repair have found. Names are quoted, since a client chose them.
func report(dataDir string, f repair.Findings) string {
	if len(f.Damage) == 0 {
		return fmt.Sprintf("%q is sound. Streams: %d, entries: %d.\n", dataDir, f.Streams, f.Entries)
	}
	var text strings.Builder
	for _, d := range f.Damage {
		fmt.Fprintf(&text, "damaged: %q: %s\n", d.Path, d.Problem)
	}
	switch {
	case f.Unrepairable != nil:
		return text.String()
	case len(f.Losses) == 0 && !f.LogGap:
		text.WriteString("A repair gives up nothing.\n")
	case len(f.Losses) > 0:
		text.WriteString("A repair gives up:\n")
	}
	for _, loss := range f.Losses {
		fmt.Fprintf(&text, "  stream %q: %s\n", loss.Stream, describe(loss))
	}
	if f.LogGap {
		text.WriteString(logGapWarning)
	}
	for _, r := range f.Renames {
		if r.From == "" {
			fmt.Fprintf(&text, "A stream that was made in the unreadable part is kept as %q.\n", r.To)
		} else {
			fmt.Fprintf(&text, "Stream %q, which was renamed or deleted in the unreadable part, is kept as %q.\n", r.From, r.To)
		}
	}
	fmt.Fprintf(&text, "It keeps streams: %d, entries: %d.\n", f.Streams, f.Entries)
	return text.String()
}

func describe(loss checkpoint.Loss) string {
	switch {
	case loss.From == "":
		return fmt.Sprintf("delayed or redriven entries: %d", loss.Entries)
	case loss.Entries > 0:
		return fmt.Sprintf("IDs %s to %s (entries: %d)", loss.From, loss.To, loss.Entries)
	case loss.To == "":
		return fmt.Sprintf("any IDs after %s", loss.From)
	}
	return fmt.Sprintf("any IDs after %s and before %s", loss.From, loss.To)
}
