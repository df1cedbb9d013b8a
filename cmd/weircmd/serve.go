package weircmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/adapters/admin"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/cmd/internal/control"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/admission"
)

// gcPercent keeps the process near its memory setting. Entries have no pointers,
// so collecting more often than Go's 100 costs little.
const gcPercent = 40

// ballast is memory that is never touched, and so never resident. It counts as live heap, so that a small heap is not
// collected after every megabyte.
const ballast = 32 << 20

// blockedThreads is added to GOMAXPROCS. An event loop, the committer and a checkpoint each keep one of Go's
// processors while they wait in a system call. With none to spare, the runtime keeps waking up to take those back.
const blockedThreads = 3

func (p *program) serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the broker", Args: cobra.NoArgs}
	format := cmd.Flags().String("log-format", "text", "write the log on standard error in this `format`: text or json")
	_ = cmd.RegisterFlagCompletionFunc("log-format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch *format {
		case "text":
			return p.serve(cmd, slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		case "json":
			return p.serve(cmd, slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
		}
		return fmt.Errorf("--log-format is text or json, not %q", *format)
	}
	return cmd
}

func (p *program) serve(cmd *cobra.Command, log slog.Handler) error {
	logger := slog.New(log)
	ctx, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	cfg, err := p.load()
	if err != nil {
		return err
	}
	if most, err := broker.MaxConnections(cfg); err != nil {
		return err
	} else if most < cfg.Limits.MaxConnections {
		logger.Warn("the limit on open files lowers max_connections; raise it with `ulimit -n`, or LimitNOFILE in a systemd unit",
			"open_files", admission.OpenFiles(), "max_connections", most, "configured", cfg.Limits.MaxConnections)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		defer runtime.KeepAlive(make([]byte, ballast))
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.SetDefaultGOMAXPROCS()
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + blockedThreads)
	}
	var addresses atomic.Pointer[[]broker.Address]
	reloads := make(chan chan<- control.Verdict)
	if stop, err := control.Serve(p.identity(&addresses), reloads); err != nil {
		logger.Warn("`weir reload` cannot reach this broker; send it SIGHUP instead", "error", err)
	} else {
		defer stop()
	}
	b, err := broker.Open(ctx, cfg, broker.Options{Adapters: p.adapters, Logger: logger, Disk: p.disk})
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil // stopped during recovery, before anything was accepted
	} else if err != nil {
		return err
	}
	addresses.Store(new(b.Addresses()))
	_, _ = fmt.Fprint(cmd.OutOrStdout(), banner(cfg, b.Addresses())) // a closed terminal is no reason to stop
	for {
		select {
		case <-hangups:
			p.reload(ctx, b, logger)
		case verdict := <-reloads:
			verdict <- p.reload(ctx, b, logger)
		case <-ctx.Done():
			restoreSignals() // a second signal ends the process at once
			logger.Info("stopping")
			return b.Close()
		case <-b.Done():
			return b.Close()
		}
	}
}

// identity returns what tells `weir reload` that it has found this process. addresses is set once it is ready.
func (p *program) identity(addresses *atomic.Pointer[[]broker.Address]) func() control.Identity {
	file := cmp.Or(p.file, defaultFile)
	return func() control.Identity {
		id := control.Identity{PID: os.Getpid(), File: absolute(file)}
		for _, address := range *cmp.Or(addresses.Load(), new([]broker.Address)) {
			if address.Type == admin.Type.Name {
				id.Admin = append(id.Admin, address.Addr.String())
			}
		}
		return id
	}
}

// absolute returns a path to the file that this process would open now. Unlike filepath.Abs, it does not
// use $PWD, which may lead through a symbolic link that has since been pointed at another folder.
func absolute(path string) string {
	dir, err := syscall.Getwd()
	if filepath.IsAbs(path) {
		return path
	} else if err != nil {
		return "" // the working directory is gone, so no path names the file
	} else if strings.Contains(path, "..") {
		return dir + string(filepath.Separator) + path // Join would drop a link before ".."
	}
	return filepath.Join(dir, path)
}

func (p *program) reload(ctx context.Context, b *broker.Broker, logger *slog.Logger) (v control.Verdict) {
	cfg, err := p.load()
	if p.file == "" {
		err = fmt.Errorf("it was started without a file, and there is no %s", absolute(defaultFile))
	} else if info, statErr := os.Stat(p.file); statErr == nil && info.Size() == 0 {
		err = fmt.Errorf("%s is empty, as it is while being rewritten; write {} for the defaults", p.file)
	}
	if err == nil {
		var transcript control.Transcript
		err = b.ReloadWithLog(context.WithoutCancel(ctx), cfg, slog.New(slog.NewMultiHandler(logger.Handler(), &transcript)))
		v.Log = transcript.Lines()
	}
	if err != nil {
		logger.Error("the configuration was not reloaded, and the running one stays", "error", err)
		v.Refusal = err.Error()
	} else {
		logger.Info("reloaded the configuration")
	}
	return v
}

// banner says where the broker listens. Scripts wait for its last line.
func banner(cfg *config.Config, addresses []broker.Address) string {
	var text strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&text, "%-10s listening on %s\n", address.Type, address.Addr)
	}
	sync := "before every reply"
	if cfg.Cluster != nil {
		sync = fmt.Sprintf("on a majority before every reply, as node %s of a cluster", cfg.Cluster.Node)
	} else if cfg.SyncInterval > 0 {
		sync = "every " + cfg.SyncInterval.String()
	}
	fmt.Fprintf(&text, "weir is ready: data in %q, synced %s\n", cfg.DataDir, sync)
	return text.String()
}
