package weircmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/clienttls"
	"github.com/weirmq/weir/cmd/internal/migrate"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

// defaultRESP is where the resp adapter listens unless it is told otherwise.
const defaultRESP = "127.0.0.1:6379"

// migration gives a command what import and export share, and returns the options that it will pass.
func (p *program) migration(cmd *cobra.Command, run func(context.Context, migrate.Options) error) *migrate.Options {
	opts, flags := new(migrate.Options), cmd.Flags()
	weirURL := flags.String("weir", "", "Weir's RESP port, as a redis:// or rediss:// `URL` (default the configuration's first)")
	flags.StringVar(&opts.Match, "match", "", "only the keys whose names match this `pattern`, as in SCAN")
	flags.BoolVar(&opts.DryRun, "dry-run", false, "change nothing, and say what would be copied and what would not")
	redis, weir := migrationSide(cmd, "redis"), migrationSide(cmd, "weir")
	cmd.Long += "\n\nPasswords come from the URLs, or else from REDIS_PASSWORD and WEIR_PASSWORD.\nWeir's user comes from its URL, or else from WEIR_USER."
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if flags.Changed("match") && opts.Match == "" {
			return errors.New("--match is empty; leave it out to take every key")
		}
		if file := p.configFile(); *weirURL == "" && file != "" {
			*weirURL, weir.ServerCert, err = adminclient.Locate(file, "resp", "redis", defaultRESP, "--weir")
			if err != nil {
				return err
			}
		}
		if opts.Redis, err = redis.address(args[0]); err != nil {
			return fmt.Errorf("the address of Redis: %w", err)
		}
		if opts.Weir, err = weir.address(cmp.Or(*weirURL, "redis://"+defaultRESP)); err != nil {
			return fmt.Errorf("the address of Weir: %w", err)
		}
		opts.Weir.User = cmp.Or(opts.Weir.User, os.Getenv("WEIR_USER"))
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		opts.Out, opts.Progress = cmd.OutOrStdout(), terminal.Phases(cmd.ErrOrStderr())
		return run(ctx, *opts)
	}
	return opts
}

// side is Redis or Weir, as flags and variables call it, with its TLS files.
type side struct {
	name string
	clienttls.Files
}

// migrationSide adds one side's flags.
func migrationSide(cmd *cobra.Command, name string) *side {
	s, flags := &side{name: name}, cmd.Flags()
	flags.StringVar(&s.CA, name+"-ca", "", "a PEM `file` of the authorities to trust in place of the system's")
	flags.StringVar(&s.Cert, name+"-cert", "", "a PEM `file` with a client certificate")
	flags.StringVar(&s.Key, name+"-key", "", "a PEM `file` with that certificate's key")
	return s
}

func (s *side) address(url string) (migrate.Address, error) {
	a, err := migrate.ParseAddress(url)
	switch a.Password = cmp.Or(a.Password, os.Getenv(strings.ToUpper(s.name)+"_PASSWORD")); {
	case err != nil:
	case a.TLS != nil:
		a.TLS, err = s.Config("--" + s.name + "-")
	case s.Given():
		err = fmt.Errorf("--%s-ca, --%[1]s-cert and --%[1]s-key need a rediss:// URL", s.name)
	}
	return a, err
}

func (p *program) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import redis://[user@]host:port[/database]",
		Short: "Copy streams, groups and values from Redis or Valkey into a running Weir",
		Long: `Copy streams with their groups, consumers and pending entries from Redis or Valkey into a
running Weir, and verify them. With --values, also copy strings, hashes and sorted sets with their
expiry. Run it again to catch up. A stream's policies and retention rest until --finish, its first
write or group read in Weir, or 7 days after the last import.`,
		Example: `  weir import redis://old:6379 --dry-run
  weir import redis://old:6379            # while Redis is in use, as often as you like
  weir import redis://old:6379 --finish   # once its clients have stopped`,
	}
	opts := p.migration(cmd, migrate.Import)
	cmd.Flags().BoolVar(&opts.Finish, "finish", false, "end the import if everything is verified equal, so that policies and retention act")
	cmd.Flags().StringVar(&opts.Source, "source-name", "", "the `name` that earlier imports knew this Redis by (default host:port/database)")
	cmd.Flags().BoolVar(&opts.Values, "values", false, "also copy strings, hashes and sorted sets")
	cmd.Flags().BoolVar(&opts.NoValues, "no-values", false, "leave the values that an earlier import copied as they are")
	cmd.Flags().BoolVar(&opts.ReplaceValues, "replace-values", false, "follow Redis even where Weir's value was not imported, has changed, or may be the only copy")
	cmd.MarkFlagsMutuallyExclusive("finish", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("no-values", "values")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if opts.ReplaceValues && !opts.Values {
			return errors.New("--replace-values needs --values")
		}
		return nil
	}
	return cmd
}

func (p *program) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export redis://[user@]host:port[/database]",
		Short: "Copy streams, groups and values from a running Weir into Redis or Valkey",
		Long: `Copy streams with their groups, consumers and pending entries, and strings, hashes and sorted
sets with their expiry, from a running Weir into Redis or Valkey, and verify them. It copies all of
them or none, and stops rather than overwrite a key or lose what Redis cannot hold. Stop Weir's
clients first.`,
	}
	opts := p.migration(cmd, migrate.Export)
	cmd.Flags().BoolVar(&opts.NoValues, "no-values", false, "only streams: leave out strings, hashes and sorted sets")
	cmd.Flags().BoolVar(&opts.DropSettings, "drop-settings", false, "leave behind policies, retention, filters, subjects and other settings that Redis lacks")
	return cmd
}
