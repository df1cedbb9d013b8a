// Package weircmd is the weir command line. A program can call [Run] from its main function to get the same
// commands with adapters of its own. This package may import any of Weir's packages but the test support.
package weircmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/adapters/admin"
	"github.com/weirmq/weir/adapters/mqtt"
	"github.com/weirmq/weir/adapters/mqttbridge"
	"github.com/weirmq/weir/adapters/nats"
	"github.com/weirmq/weir/adapters/natsbridge"
	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/adapters/sentinel"
	"github.com/weirmq/weir/adapters/websocket"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/disk"
)

// defaultFile is read when it exists and no other is named.
const defaultFile = "broker.yaml"

// Options varies Run.
type Options struct {
	// Adapters are linked in beside the standard ones.
	Adapters []broker.AdapterType
	// Stdin, Stdout and Stderr default to the process's.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Disk replaces the operating system's for `weir serve`. It is for this module's tests.
	Disk disk.Setup
}

// Run carries out a command line, given without the program's name. It never
// exits the process. `serve` returns when ctx ends, or on SIGTERM or SIGINT,
// and reloads its configuration on SIGHUP or for `weir reload`.
func Run(ctx context.Context, args []string, opts Options) error {
	p := &program{disk: opts.Disk, adapters: append([]broker.AdapterType{
		resp.Type, websocket.Type, mqtt.Type, nats.Type, admin.Type, sentinel.Type, mqttbridge.Type, natsbridge.Type,
	}, opts.Adapters...)}
	root := &cobra.Command{
		Use:           "weir",
		Short:         "A durable message broker with Redis's streams and consumer groups",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&p.file, "config", "c", "", "the configuration `file` (default ./"+defaultFile+" if there is one)")
	root.AddCommand(p.statusCommand(), p.streamCommand(), p.groupCommand(), p.findCommand())
	root.AddCommand(p.streamsCommand(), p.groupsCommand(), p.pendingCommand(), p.publishCommand(), p.tailCommand(), p.redriveCommand())
	root.AddCommand(p.clusterCommand(), p.backupCommand(), p.restoreCommand(), hashPasswordCommand(), versionCommand())
	root.AddCommand(p.serveCommand(), p.reloadCommand(), &cobra.Command{
		Use: "check [file]", Short: "Validate a configuration file", Args: cobra.MaximumNArgs(1), RunE: p.check,
	}, &cobra.Command{
		Use: "verify [data-dir]", Short: "Check every byte of a data directory", Args: cobra.MaximumNArgs(1), RunE: p.verify,
	}, p.repairCommand())
	root.AddCommand(p.importCommand(), p.exportCommand())
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's
	root.SetIn(opts.Stdin)
	root.SetOut(opts.Stdout)
	root.SetErr(opts.Stderr)
	return root.ExecuteContext(ctx)
}

// parentCommand returns a command that only holds others.
func parentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }, // without one, cobra takes a mistyped command for success
	}
	cmd.AddCommand(children...)
	return cmd
}

type program struct {
	disk     disk.Setup
	adapters []broker.AdapterType
	file     string
}

// configFile returns the file that was named, else ./broker.yaml if there is one, else "".
func (p *program) configFile() string {
	if _, err := os.Lstat(defaultFile); p.file == "" && !errors.Is(err, os.ErrNotExist) {
		p.file = defaultFile // remembered, so that a reload fails if the file is gone and does not apply the defaults
	}
	return p.file
}

// load reads that file, or else returns the defaults.
func (p *program) load() (*config.Config, error) {
	if p.configFile() == "" {
		return config.Default(), nil
	}
	return config.Load(p.file)
}

func (p *program) check(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		p.file = args[0]
	} else if p.file == "" {
		p.file = defaultFile
	}
	cfg, err := p.load()
	if err == nil {
		err = broker.Check(cfg, broker.Options{Adapters: p.adapters})
	}
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s, %s\n", p.file,
			english.Plural(len(cfg.Adapters), "adapter", ""), english.Plural(len(cfg.Streams), "declared stream", ""))
	}
	return err
}
