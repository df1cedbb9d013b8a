package weircmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

// remote is a command that talks to a running broker.
type remote struct {
	*cobra.Command
	program *program
	opts    adminclient.Options
	json    bool
	yes     bool
	// nextWords are the flags that were given, in order, and that may go on in the arguments after them.
	nextWords []nextWords
	// checks run once the flags are complete.
	checks []func() error

	// These are set while it runs.
	client *adminclient.Client
	out    *terminal.Output
}

// remote gives cmd the flags that say where the broker is. Its action is set by withAction.
func (p *program) remote(cmd *cobra.Command) *remote {
	r := &remote{Command: cmd, program: p}
	flags := cmd.Flags()
	flags.StringVar(&r.opts.URL, "url", "", "the admin listener's `URL` (default $WEIR_URL, else the configuration's, else http://"+adminclient.DefaultAddress+")")
	flags.StringVarP(&r.opts.User, "user", "u", "", "log in with this `name` (default $WEIR_USER), and $WEIR_PASSWORD or a prompt")
	flags.StringVar(&r.opts.CA, "ca", "", "trust the authorities in this PEM `file`")
	flags.StringVar(&r.opts.Cert, "cert", "", "present the client certificate in this PEM `file`")
	flags.StringVar(&r.opts.Key, "key", "", "the PEM `file` with that certificate's key")
	flags.BoolVar(&r.json, "json", false, "print one JSON object a line")
	flags.BoolVarP(&r.yes, "yes", "y", false, "go ahead without asking")
	flags.Lookup("yes").Hidden = true // taken so that one set of flags serves every command
	return r
}

// withAction returns the command. It sets r.client and r.out before it runs action.
func (r *remote) withAction(action func(ctx context.Context, args []string) error) *cobra.Command {
	checkArgs := r.Args
	r.Args = cobra.ArbitraryArgs // until the flags have taken theirs
	r.RunE = func(cmd *cobra.Command, args []string) (err error) {
		args = r.claimWords(args, checkArgs)
		if err := checkArgs(cmd, args); err != nil {
			return fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine())
		} else if slices.Contains(args[:min(len(args), 1)], "") {
			return errors.New("the first argument is empty")
		}
		for _, check := range r.checks {
			if err := check(); err != nil {
				return err
			}
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		if r.client, err = r.connect(); err != nil {
			return err
		}
		defer r.client.Close()
		if r.opts.User != "" && r.opts.Password == "" {
			password, err := r.askPassword(ctx)
			if err != nil {
				return err
			}
			r.client = r.client.WithPassword(password)
		}
		r.out = terminal.NewOutput(cmd.OutOrStdout(), r.json)
		err = action(ctx, args)
		if err = cmp.Or(err, r.out.Flush()); errors.Is(err, terminal.ErrUnread) {
			return nil
		}
		return err
	}
	return r.Command
}

// interruptible returns a context that SIGINT or SIGTERM cancels. A second signal ends the process. Until stop is
// called, writing to a closed pipe returns an error and does not end the process.
func interruptible(ctx context.Context) (_ context.Context, stop func()) {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	return ctx, func() {
		restore()
		signal.Stop(pipes)
	}
}

// connect completes r.opts from the environment and the configuration, and asks for nothing.
func (r *remote) connect() (_ *adminclient.Client, err error) {
	o := &r.opts
	o.URL, o.User, o.Password = cmp.Or(o.URL, os.Getenv("WEIR_URL")), cmp.Or(o.User, os.Getenv("WEIR_USER")), os.Getenv("WEIR_PASSWORD")
	if file := r.program.configFile(); o.URL == "" && file != "" {
		if o.URL, o.ServerCert, err = adminclient.Locate(file, "admin", "http", adminclient.DefaultAddress, "--url"); err != nil {
			return nil, err
		}
	}
	o.URL = cmp.Or(o.URL, adminclient.DefaultAddress)
	return adminclient.New(*o)
}

// askPassword uses the terminal even if standard input has data.
func (r *remote) askPassword(ctx context.Context) (string, error) {
	none := fmt.Errorf("there is no terminal to ask for the password of %q; set WEIR_PASSWORD", r.opts.User)
	if !terminal.Is(r.ErrOrStderr()) {
		return "", none
	}
	keyboard, _ := r.InOrStdin().(*os.File)
	if !terminal.Is(r.InOrStdin()) {
		var err error
		if keyboard, err = os.Open("/dev/tty"); err != nil {
			return "", none
		}
		defer keyboard.Close()
	}
	return terminal.AskSecret(ctx, keyboard, r.ErrOrStderr(), fmt.Sprintf("Password for %s: ", terminal.Word(r.opts.User)))
}

// note tells a person something that is not the command's output.
func (r *remote) note(format string, args ...any) { r.PrintErrf(format+"\n", args...) }
