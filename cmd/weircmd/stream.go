package weircmd

import (
	"context"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core/settings"
)

func (p *program) streamCommand() *cobra.Command {
	return parentCommand("stream", "Create, edit, trim, purge or delete a stream",
		p.streamCreateCommand(), p.streamEditCommand(), p.streamTrimCommand(), p.streamPurgeCommand(), p.streamDeleteCommand())
}

func (r *remote) streamFlags() adminclient.Arguments {
	given := settingFlags(r, settings.Retention)
	r.patternsFlag(given, "subjects", "store the messages whose subjects match these `patterns`, with commas between them (or off)")
	return given
}

// removal says how many entries go, and how many of them a group still needs.
func removal(o outcome) string {
	return entries(o.Removed) + sentenceIf(o.Unacked > 0, "(%s not yet acknowledged by some group)", humanize.Comma(o.Unacked))
}

func (p *program) streamCreateCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "create NAME", Short: "Create a stream", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  weir stream create orders --subjects 'orders.>' --max-age 7d --max-bytes 10GiB",
	})
	given := r.streamFlags()
	return r.withAction(func(ctx context.Context, args []string) error {
		return r.create(ctx, adminclient.Change{Method: http.MethodPut, Path: args, Body: given}, "stream "+terminal.Word(args[0]))
	})
}

// create fails if the stream or group exists and settings were given, since the broker then applies none of them.
func (r *remote) create(ctx context.Context, change adminclient.Change, what string) error {
	done, err := r.client.Apply(ctx, change)
	switch {
	case err != nil:
		return err
	case done.Value.Created:
		return r.out.Line(done.JSON, "Created "+what+".")
	case len(change.Body) > 0:
		return fmt.Errorf("%s already exists, and was not changed; use `%s edit`", what, r.Parent().CommandPath())
	}
	return r.out.Line(done.JSON, "Nothing was changed: "+what+" already exists.")
}

func (p *program) streamEditCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "edit NAME", Short: "Change a stream's subjects or retention, and keep the settings that are not given", Args: cobra.ExactArgs(1),
		Example: "  weir stream edit orders --max-age 1d --max-bytes off",
	})
	given := r.streamFlags()
	return r.asks().completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		if len(given) == 0 {
			return errNoSettings
		}
		name, change := terminal.Word(args[0]), adminclient.Change{Method: http.MethodPatch, Path: args, Body: given}
		if _, err := r.confirm(ctx, change, func(o outcome) string {
			if o.Removed == 0 {
				return ""
			}
			return fmt.Sprintf("The new retention removes %s from stream %s at once.", removal(o), name)
		}); err != nil {
			return err
		}
		return r.apply(ctx, change, func(o outcome) string {
			return fmt.Sprintf("Changed stream %s.", name) + sentenceIf(o.Removed > 0, "That removes %s.", removal(o)) +
				sentenceIf(o.Configured, alsoConfigured) +
				fmt.Sprintf("\nSubjects: %s\nRetention: %s", listOrNone(o.Subjects), describeSettings(settings.Retention, o.Retention))
		})
	})
}

func (p *program) streamTrimCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "trim NAME (--max-len N | --before POSITION)", Short: "Remove a stream's oldest entries", Args: cobra.ExactArgs(1),
		Example: "  weir stream trim orders --max-len 1000\n  weir stream trim orders --before 2d",
	})
	maxLen := r.Flags().Uint64("max-len", 0, "keep the newest `N` entries")
	before := r.position("before", lowerBound, "remove the entries before this `position`")
	r.MarkFlagsOneRequired("max-len", "before")
	r.MarkFlagsMutuallyExclusive("max-len", "before")
	return r.asks().completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		name := terminal.Word(args[0])
		change := adminclient.Change{Method: http.MethodPost, Path: []string{args[0], "trim"}, Body: adminclient.Arguments{"max_len": *maxLen}}
		if *before != "" {
			change.Body = adminclient.Arguments{"before": *before}
		}
		plan, err := r.confirm(ctx, change, func(o outcome) string {
			if o.Removed == 0 {
				return ""
			}
			return fmt.Sprintf("This removes %s from stream %s, up to and including %s.", removal(o), name, withTime(o.Through))
		})
		report := func(o outcome) string { return fmt.Sprintf("Removed %s from stream %s.", removal(o), name) }
		if err != nil {
			return err
		} else if plan.Value.Removed == 0 {
			return r.out.Line(plan.JSON, report(plan.Value))
		}
		change.Body = adminclient.Arguments{"through": plan.Value.Through}
		return r.apply(ctx, change, report)
	})
}

func (p *program) streamPurgeCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "purge NAME", Short: "Remove all of a stream's entries, and keep its settings and groups", Args: cobra.ExactArgs(1),
		Example: "  weir stream purge orders",
	})
	return r.asks().completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		what := func(o outcome) string {
			return fmt.Sprintf("%s from stream %s.", removal(o), terminal.Word(args[0])) +
				sentenceIf(o.Pending > 0, "Cleared from its groups' pending lists: %s.", humanize.Comma(o.Pending)) +
				sentenceIf(o.Delayed > 0, "Delayed entries cancelled: %s.", humanize.Comma(o.Delayed))
		}
		change := adminclient.Change{Method: http.MethodPost, Path: []string{args[0], "purge"}}
		plan, err := r.confirm(ctx, change, func(o outcome) string { return "This removes " + what(o) + " The groups stay." })
		if err != nil {
			return err
		}
		change.Body = adminclient.Arguments{"through": plan.Value.Through, "delayed_through": plan.Value.DelayedThrough}
		return r.apply(ctx, change, func(o outcome) string { return "Removed " + what(o) })
	})
}

func (p *program) streamDeleteCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "delete NAME", Short: "Delete a stream, with its entries and groups", Args: cobra.ExactArgs(1), Example: "  weir stream delete orders",
	})
	return r.asks().completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		return r.delete(ctx, args, func(o outcome) string {
			return fmt.Sprintf("stream %s, with %s%s and %s.", terminal.Word(args[0]), removal(o),
				sentenceIf(o.Delayed > 0, "and %s", plural(o.Delayed, "delayed entry")), plural(o.Groups, "group"))
		})
	})
}

// delete asks, and deletes a stream or a group. what names it, and what goes with it.
func (r *remote) delete(ctx context.Context, path []string, what func(outcome) string) error {
	say := func(verb string) func(outcome) string {
		return func(o outcome) string {
			return verb + what(o) + sentenceIf(o.Configured, "The configuration file declares it, so it will be created again.")
		}
	}
	change := adminclient.Change{Method: http.MethodDelete, Path: path}
	if _, err := r.confirm(ctx, change, say("This deletes ")); err != nil {
		return err
	}
	return r.apply(ctx, change, say("Deleted "))
}
