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

func (p *program) groupCommand() *cobra.Command {
	return parentCommand("group", "Create, edit, pause, move or delete a consumer group, or settle its entries",
		p.groupCreateCommand(), p.groupEditCommand(), p.groupDeleteCommand(),
		p.groupPauseCommand("pause", "Stop a group's deliveries, on every protocol, until it is resumed", "paused"),
		p.groupPauseCommand("resume", "Let a paused group deliver again", "running"),
		p.groupSeekCommand(), p.groupGiveUpCommand(), p.groupSkipCommand(), p.groupRemoveConsumerCommand())
}

// groupName names the group of a command whose first arguments are a stream and a group.
func groupName(args []string) string {
	return fmt.Sprintf("group %s of stream %s", terminal.Word(args[1]), terminal.Word(args[0]))
}

func groupPath(args []string, below ...string) []string {
	return append([]string{args[0], "groups", args[1]}, below...)
}

func (p *program) groupCreateCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "create STREAM GROUP", Short: "Create a consumer group, and its stream if there is none", Args: cobra.ExactArgs(2),
		Example: "  weir group create orders billing --ack-wait 30s --backoff 1s,10s --max-deliveries 5 --dead-letter orders-dead\n" +
			"  weir group create orders audit --start 1h",
	})
	given := settingFlags(r, settings.Policy)
	r.patternsFlag(given, "filter", "deliver only the entries whose subjects match these `patterns`, with commas between them")
	start := r.position("start", lowerBound, "deliver the entries from this `position` on (default beginning)")
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		if *start != "" {
			given["start"] = *start
		}
		what := groupName(args)
		if _, err := r.client.Stream(ctx, args[0]); adminclient.IsNotFound(err) { // its name may be mistyped
			what += ", and that stream too, which did not exist"
		}
		return r.create(ctx, adminclient.Change{Method: http.MethodPut, Path: groupPath(args), Body: given}, what)
	})
}

func (p *program) groupEditCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "edit STREAM GROUP", Short: "Change a group's policy, and keep the settings that are not given", Args: cobra.ExactArgs(2),
		Example: "  weir group edit orders billing --ack-wait 2m --max-pending off",
	})
	given := settingFlags(r, settings.Policy)
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		if len(given) == 0 {
			return errNoSettings
		}
		return r.apply(ctx, adminclient.Change{Method: http.MethodPatch, Path: groupPath(args, "policy"), Body: given}, func(o outcome) string {
			return fmt.Sprintf("Changed %s.%s\nPolicy: %s", groupName(args), sentenceIf(o.Configured, alsoConfigured), describeSettings(settings.Policy, o.Policy))
		})
	})
}

func (p *program) groupDeleteCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "delete STREAM GROUP", Short: "Delete a group, and keep the stream's entries", Args: cobra.ExactArgs(2),
		Example: "  weir group delete orders billing",
	})
	return r.asks().completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		return r.delete(ctx, groupPath(args), func(o outcome) string {
			return fmt.Sprintf("%s, with %s undelivered and %s pending.", groupName(args), entries(o.Lag), humanize.Comma(o.Pending))
		})
	})
}

// groupPauseCommand returns pause or resume. state is the group's afterwards.
func (p *program) groupPauseCommand(verb, short, state string) *cobra.Command {
	r := p.remote(&cobra.Command{Use: verb + " STREAM GROUP", Short: short, Args: cobra.ExactArgs(2), Example: "  weir group " + verb + " orders billing"})
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		return r.apply(ctx, adminclient.Change{Method: http.MethodPost, Path: groupPath(args, verb)}, func(o outcome) string {
			if !o.Changed {
				return fmt.Sprintf("Nothing was changed: %s is already %s.", groupName(args), state)
			}
			return fmt.Sprintf("Now %s: %s.", state, groupName(args))
		})
	})
}

func (p *program) groupSeekCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "seek STREAM GROUP --to POSITION", Short: "Move a group back to replay entries, or forward to skip them", Args: cobra.ExactArgs(2),
		Example: "  weir group seek orders billing --to 15m\n  weir group seek orders billing --to '2026-03-01 14:05'\n  weir group seek orders billing --to end",
	})
	to := r.position("to", lowerBound, "the next entry delivered is the first at or after this `position`")
	_ = r.MarkFlagRequired("to") // the flag exists
	return r.asks().completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		move := func(o outcome) string {
			place := "just after " + withTime(o.Cursor)
			if o.Cursor == "0-0" {
				place = "the beginning"
			}
			return fmt.Sprintf("%s to %s. It skips %s, and delivers %s again.",
				groupName(args), place, plural(o.Skipped, "unacknowledged entry"), entries(o.Replayed))
		}
		change := adminclient.Change{Method: http.MethodPost, Path: groupPath(args, "seek"), Body: adminclient.Arguments{"to": *to}}
		plan, err := r.confirm(ctx, change, func(o outcome) string {
			if o.Skipped+o.Replayed == 0 {
				return ""
			}
			return "This moves " + move(o)
		})
		if err != nil {
			return err
		}
		change.Body = adminclient.Arguments{"after": plan.Value.Cursor, "max_skipped": plan.Value.Skipped}
		return r.apply(ctx, change, func(o outcome) string { return "Moved " + move(o) })
	})
}

func (p *program) groupRemoveConsumerCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "remove-consumer STREAM GROUP NAME", Short: "Remove a consumer, and hand its pending entries to the others", Args: cobra.ExactArgs(3),
		Example: "  weir group remove-consumer orders billing worker-3",
	})
	return r.asks().completeInGroup(r.offerMembers).withAction(func(ctx context.Context, args []string) error {
		what := func(o outcome) string {
			return fmt.Sprintf("consumer %s from %s. Pending entries that go to the others: %s.", terminal.Word(args[2]), groupName(args), humanize.Comma(o.Released))
		}
		change := adminclient.Change{
			Method: http.MethodPost, Path: groupPath(args, "remove-consumer"), Body: adminclient.Arguments{"consumer": adminclient.Name(args[2])},
		}
		if _, err := r.confirm(ctx, change, func(o outcome) string {
			if o.Released == 0 {
				return ""
			}
			return "This removes " + what(o)
		}); err != nil {
			return err
		}
		return r.apply(ctx, change, func(o outcome) string { return "Removed " + what(o) })
	})
}
