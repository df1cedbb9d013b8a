package weircmd

import (
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/migrate"
)

func (p *program) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import redis://[user@]host:port[/database]",
		Short: "Copy streams with their groups from Redis or Valkey into a running Weir",
		Long: `Copy streams with their groups, consumers and pending entries from Redis or Valkey into a
running Weir, and verify them. Run it again to catch up. A stream's policies and retention rest
until --finish, its first write or group read in Weir, or 7 days after the last import.`,
		Example: `  weir import redis://old:6379 --dry-run
  weir import redis://old:6379            # while Redis is in use, as often as you like
  weir import redis://old:6379 --finish   # once its clients have stopped`,
	}
	opts := p.migration(cmd, migrate.Import)
	cmd.Flags().BoolVar(&opts.Finish, "finish", false, "end the import if every stream is verified equal, so that policies and retention act")
	cmd.Flags().StringVar(&opts.Source, "source-name", "", "the `name` that earlier imports knew this Redis by (default host:port/database)")
	cmd.MarkFlagsMutuallyExclusive("finish", "dry-run")
	return cmd
}
