package weircmd

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestExamplesUseTheirCommandsFlags(t *testing.T) {
	p := &program{}
	commands := []*cobra.Command{p.statusCommand(), p.findCommand(), p.tailCommand(), p.groupsCommand(), p.pendingCommand(), p.redriveCommand()}
	for _, cmd := range append(append(commands, p.streamCommand().Commands()...), p.groupCommand().Commands()...) {
		if !strings.Contains(cmd.Example, "weir "+cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for word := range strings.FieldsSeq(cmd.Example + " --yes --json") {
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag && cmd.Flags().Lookup(name) == nil {
				t.Errorf("%s has no flag %s", cmd.CommandPath(), word)
			}
		}
	}
}
