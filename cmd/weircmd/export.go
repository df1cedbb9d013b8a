package weircmd

import (
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/migrate"
)

func (p *program) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export redis://[user@]host:port[/database]",
		Short: "Copy streams with their groups from a running Weir into Redis or Valkey",
		Long: `Copy streams with their groups, consumers and pending entries from a running Weir into Redis or
Valkey, and verify them. It copies all of them or none, and stops rather than overwrite a key or
lose what Redis cannot hold. Stop Weir's clients first.`,
	}
	opts := p.migration(cmd, migrate.Export)
	cmd.Flags().BoolVar(&opts.DropSettings, "drop-settings", false, "leave behind policies, retention, filters, subjects and other settings that Redis lacks")
	return cmd
}
