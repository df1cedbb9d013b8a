package weircmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/control"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

func (p *program) reloadCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "reload", Short: "Make a broker on this machine read its configuration again, and say how that went", Args: cobra.NoArgs,
		Long: "Make a broker on this machine read its configuration again, and say how that went.\n" +
			"Run it as the broker's user or as root. It needs no login and no admin adapter.",
	})
	r.Flags().Lookup("url").Usage = "choose the broker by its admin listener's `URL`, in place of its configuration file"
	for _, unused := range []string{"user", "ca", "cert", "key"} { // taken so that one set of flags serves every command
		r.Flags().Lookup(unused).Hidden = true
	}
	r.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		r.out = terminal.NewOutput(cmd.OutOrStdout(), r.json)
		return r.reload(ctx)
	}
	return r.Command
}

// reload asks every broker that matches, since several may share one file. It asks them concurrently, so that a
// broker that is still recovering does not delay the others.
func (r *remote) reload(ctx context.Context) error {
	wanted, err := r.wantedBroker()
	if err != nil {
		return err
	}
	found, err := control.Find()
	if err != nil {
		return err
	}
	var chosen []*control.Broker
	for _, b := range found.Brokers {
		if wanted.matches(ctx, b.Identity) {
			defer b.Close()
			chosen = append(chosen, b)
		} else {
			b.Close()
		}
	}
	if len(chosen) == 0 {
		return wanted.notFound(found)
	}
	var asking sync.WaitGroup
	var printing sync.Mutex
	failures := make([]error, len(chosen))
	for i, b := range chosen {
		asking.Go(func() {
			verdict, err := b.Reload(ctx)
			printing.Lock()
			defer printing.Unlock()
			if failures[i] = err; err == nil {
				failures[i] = r.reportVerdict(b, verdict)
			}
		})
	}
	asking.Wait()
	return errors.Join(failures...)
}

func (r *remote) reportVerdict(b *control.Broker, verdict control.Verdict) error {
	if verdict.Refusal != "" {
		return fmt.Errorf("process %d has not reloaded, and keeps its running configuration:\n%s", b.PID, printable(strings.Split(verdict.Refusal, "\n")))
	}
	lines := append([]string{fmt.Sprintf("Process %d has reloaded %s.", b.PID, b.File)}, verdict.Log...)
	_ = r.out.Line(map[string]any{"pid": b.PID, "file": b.File, "log": verdict.Log}, printable(lines)) // the verdict matters more
	_ = r.out.Flush()                                                                                  // likewise
	return nil
}

func printable(lines []string) string {
	for i, line := range lines {
		lines[i] = terminal.Line(line)
	}
	return strings.Join(lines, "\n")
}

// wantedBroker names a broker by its configuration file, by its admin listener, or by both.
type wantedBroker struct {
	file       string
	host, port string
}

// wantedBroker uses the flags, else WEIR_URL, else ./broker.yaml.
func (r *remote) wantedBroker() (w wantedBroker, err error) {
	url := r.opts.URL
	if w.file = r.program.file; w.file == "" {
		url = cmp.Or(url, os.Getenv("WEIR_URL"))
	}
	if url == "" {
		w.file = cmp.Or(w.file, defaultFile)
		return w, nil
	}
	w.host, w.port, err = adminclient.HostAndPort(url)
	return w, err
}

func (w wantedBroker) matches(ctx context.Context, id control.Identity) bool {
	return (w.file == "" || id.Reads(w.file)) && (w.host == "" || id.Answers(ctx, w.host, w.port))
}

func (w wantedBroker) notFound(s control.Found) error {
	var criteria []string
	if w.file != "" {
		criteria = append(criteria, fmt.Sprintf("reads %q", w.file))
	}
	if w.host != "" {
		criteria = append(criteria, fmt.Sprintf("has an admin listener at %s, port %s", w.host, w.port))
	}
	lines := []string{"nothing was reloaded: found no broker on this machine that " + strings.Join(criteria, " and "),
		"Run `weir reload --config FILE` on the broker's machine, as its user or as root, with the file that it was started with."}
	for _, b := range s.Brokers {
		lines = append(lines, fmt.Sprintf("Process %d reads %s.", b.PID, b.File))
	}
	if s.Foreign > 0 {
		lines = append(lines, "Another user or container runs "+english.Plural(s.Foreign, "broker", "")+".")
	}
	if s.Silent > 0 {
		lines = append(lines, english.Plural(s.Silent, "broker", "")+" did not answer in time.")
	}
	return errors.New(printable(lines))
}
