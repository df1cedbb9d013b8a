package weircmd

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

var plainShellWord = regexp.MustCompile(`^[\w.:/@-]+$`)

func (p *program) statusCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "status [STREAM [GROUP]]", Short: "List what needs attention, worst first, with its cause and the next step", Args: cobra.MaximumNArgs(2),
		Example: "  weir status\n  weir status orders billing",
	})
	count := r.Flags().Uint64P("count", "n", 0, "at most `N` findings, up to 10000 (default 100)")
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		scope := append(slices.Clone(args), "", "")
		item, err := r.client.Diagnose(ctx, scope[0], scope[1], countText(*count))
		if err != nil {
			return err
		} else if r.json {
			return r.out.Line(item.JSON, "")
		}
		d := item.Value
		urgent := slices.ContainsFunc(d.Findings, func(f adminclient.Item[adminclient.Finding]) bool {
			return f.Value.Severity == "critical" || f.Value.Severity == "warning"
		})
		var parts []string
		if !urgent {
			summary := fmt.Sprintf("Nothing needs attention. Checked %s and %s.", plural(d.Streams, "stream"), plural(d.Groups, "group"))
			if len(args) == 0 {
				whole, err := r.client.MayMonitor(ctx)
				summary += sentenceIf(err == nil && !whole, "Only an admin or a monitor sees all streams, the bridges, the disk and the cluster.")
			}
			parts = append(parts, summary)
		}
		for _, f := range d.Findings {
			parts = append(parts, r.findingText(f.Value))
		}
		if d.Omitted > 0 {
			parts = append(parts, fmt.Sprintf("Not shown: %s, none worse than these. Raise --count, or name a stream.", plural(d.Omitted, "more finding")))
		}
		return r.out.Line(nil, strings.Join(parts, "\n\n"))
	})
}

// countText returns a --count as the API takes it, where 0 stands for the default.
func countText(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

// sameBroker gives a suggested command the flags with which this one reached the broker. Without them it could act on another.
func (r *remote) sameBroker(command string) string {
	rest, ok := strings.CutPrefix(command, "weir ")
	if !ok {
		return command
	}
	words := []string{"weir"}
	for _, name := range []string{"config", "url", "user", "ca", "cert", "key"} {
		if flag := r.Flag(name); flag != nil && flag.Changed {
			value := flag.Value.String()
			if !plainShellWord.MatchString(value) {
				value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
			}
			words = append(words, "--"+name, value)
		}
	}
	return strings.Join(append(words, rest), " ")
}

func (r *remote) findingText(f adminclient.Finding) string {
	about := strings.ReplaceAll(f.Kind.String(), "_", " ")
	switch {
	case f.Stream != nil && f.Group != nil:
		about = groupName([]string{string(*f.Stream), string(*f.Group)})
	case f.Stream != nil:
		about = "stream " + f.Stream.String()
	case f.Name != nil && f.Kind == "cluster":
		about = "node " + f.Name.String()
	case f.Name != nil:
		about += " " + f.Name.String()
	}
	text := fmt.Sprintf("%-8s  %s: %s", strings.ToUpper(f.Severity.String()), terminal.Line(f.Title), about)
	var when string
	if f.AtMS > 0 {
		when = terminal.Time(f.AtMS)
	}
	for _, line := range [][2]string{{"Cause", f.Cause}, {"When", when}, {"Next", f.Next}, {"Run", r.sameBroker(f.Command)}} {
		if line[1] != "" {
			text += fmt.Sprintf("\n  %-6s  %s", line[0]+":", terminal.Line(line[1]))
		}
	}
	return text
}
