package weircmd

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
)

const (
	completionTimeout = 2 * time.Second
	maxCompletions    = 1000
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// lister passes each candidate for the next argument to offer, and stops when offer returns false.
type lister func(ctx context.Context, args []string, typed string, offer func(adminclient.Name) bool)

// completeStreams adds shell completion of stream names for the first argument. If withGroup is set, it also completes
// group names for the second.
func (r *remote) completeStreams(withGroup bool) *remote {
	return r.completeWith(func(ctx context.Context, args []string, typed string, offer func(adminclient.Name) bool) {
		if len(args) == 0 || len(args) == 1 && withGroup {
			r.offerNames(ctx, args, typed, offer)
		}
	})
}

// completeInGroup completes a stream and a group, and leaves the arguments after them to rest.
func (r *remote) completeInGroup(rest lister) *remote {
	return r.completeWith(func(ctx context.Context, args []string, typed string, offer func(adminclient.Name) bool) {
		if len(args) < 2 {
			r.offerNames(ctx, args, typed, offer)
		} else {
			rest(ctx, args, typed, offer)
		}
	})
}

// offerNames offers the streams, or the groups of the stream in args.
func (r *remote) offerNames(ctx context.Context, args []string, typed string, offer func(adminclient.Name) bool) {
	if len(args) == 0 {
		for s, err := range r.client.Streams(ctx, globEscaper.Replace(typed)+"*") {
			if err != nil || !offer(s.Value.Name) {
				break
			}
		}
		return
	}
	for g, err := range r.client.Groups(ctx, args[0]) {
		if err != nil || !offer(g.Value.Name) {
			break
		}
	}
}

func (r *remote) offerMembers(ctx context.Context, args []string, _ string, offer func(adminclient.Name) bool) {
	if len(args) == 2 {
		item, _ := r.client.Group(ctx, args[0], args[1]) // a failure leaves no members
		for _, m := range item.Value.Members {
			offer(m.Name)
		}
	}
}

func (r *remote) offerPending(ctx context.Context, args []string, _ string, offer func(adminclient.Name) bool) {
	for e, err := range r.client.Pending(ctx, args[0], args[1], "", "", "") {
		if err != nil || !offer(e.Value.ID) {
			break
		}
	}
}

// completeNodes offers, for the first argument, the members of the cluster that match.
func (r *remote) completeNodes(matches func(adminclient.Node) bool) *remote {
	return r.completeWith(func(ctx context.Context, args []string, _ string, offer func(adminclient.Name) bool) {
		if len(args) > 0 {
			return
		}
		item, _ := r.client.Cluster(ctx) // a failure leaves no members
		for _, m := range item.Value.Members {
			if matches(m) {
				offer(m.Name)
			}
		}
	})
}

// completeWith adds shell completion, which never prompts or prints an error, and gives up after completionTimeout.
func (r *remote) completeWith(list lister) *remote {
	r.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		var err error
		if r.client, err = r.connect(); err != nil || r.opts.User != "" && r.opts.Password == "" {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer r.client.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		list(ctx, args, typed, func(name adminclient.Name) bool {
			if strings.HasPrefix(string(name), typed) && safeForShell(string(name)) {
				names = append(names, string(name))
			}
			return len(names) < maxCompletions
		})
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return r
}

// safeForShell reports whether a name, which a client chose, means nothing to a shell or a terminal.
func safeForShell(name string) bool {
	return adminclient.Name(name).String() == name && !strings.ContainsAny(name, "$`'!&;|<>(){}[]*?~#") && name[0] != '-'
}
