package weircmd

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/internal/version"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this program's version", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out, platform := terminal.NewOutput(cmd.OutOrStdout(), *asJSON), runtime.GOOS+"/"+runtime.GOARCH
		err := out.Line(
			map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform},
			fmt.Sprintf("weir %s (%s, %s)", version.String(), runtime.Version(), platform),
		)
		return cmp.Or(err, out.Flush())
	}
	return cmd
}
