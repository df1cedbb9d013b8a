package weircmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

func (p *program) clusterCommand() *cobra.Command {
	return parentCommand("cluster", "Show a cluster, change its members, or move its leadership",
		p.clusterStatusCommand(), p.clusterAddCommand(), p.clusterRemoveCommand(), p.clusterTransferCommand())
}

func (p *program) clusterStatusCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "status", Short: "List the members, with their roles and lag", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	})
	return r.withAction(func(ctx context.Context, _ []string) error {
		item, err := r.client.Cluster(ctx)
		if err != nil {
			return err
		}
		c := item.Value
		if err := r.out.Line(item.JSON, headline(c)); err != nil || r.json {
			return err
		}
		r.out.Table("NODE", "ROLE", "ADDRESS", "BEHIND", "LAG", "STATE")
		for _, m := range c.Members {
			behind, lag, state := "-", "-", "ok"
			if m.LagBatches != nil {
				behind, lag = fmt.Sprint(*m.LagBatches), age(m.LagMS)
			}
			if !m.Reachable {
				state = "unreachable: " + terminal.Line(m.Problem) + lastKnown(m)
			} else if m.Disk != "" && m.Disk != "ok" {
				state = "disk " + terminal.Line(m.Disk)
			} else if m.Copying {
				state = "being sent a checkpoint"
			}
			if err := r.out.Row(nil, m.Name, m.Role, m.Address, behind, lag, state); err != nil {
				return err
			}
		}
		return nil
	})
}

// lastKnown returns what is known of a node that cannot be reached, for the end of its state.
func lastKnown(m adminclient.Node) (text string) {
	if m.LastSeenMS != 0 {
		text = "; last seen " + terminal.Time(m.LastSeenMS)
	}
	if m.Position != 0 {
		text += fmt.Sprint("; last known at batch ", m.Position)
	}
	return text
}

func headline(c adminclient.Cluster) string {
	switch {
	case c.Role == "outsider":
		return fmt.Sprintf("Node %s is not serving in a cluster yet: %s.", c.Node, terminal.Line(c.Waiting))
	case c.Leader == "":
		return fmt.Sprintf("Cluster %s has no leader that node %s knows of, in term %d. This is that node's view.", c.Cluster, c.Node, c.Term)
	case c.Leader != c.Node:
		return fmt.Sprintf("Cluster %s is led by %s in term %d, but node %s gets no answer from it. This is that node's view.", c.Cluster, c.Leader, c.Term, c.Node)
	}
	text := fmt.Sprintf("Cluster %s is led by %s in term %d, and has committed batch %d.", c.Cluster, c.Leader, c.Term, c.Committed)
	if c.PreviousLeader != "" {
		text += fmt.Sprintf(" Leadership moved from %s at %s.", c.PreviousLeader, terminal.Time(c.LeaderSinceMS))
	}
	return text
}

func (p *program) clusterAddCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "add NAME HOST:PORT", Short: "Add a node that is running with an empty data directory, by its peer port",
		Args: cobra.ExactArgs(2), ValidArgsFunction: cobra.NoFileCompletions,
	})
	return r.withAction(func(ctx context.Context, args []string) error {
		if err := r.client.AddNode(ctx, args[0], args[1]); err != nil {
			return err
		}
		return r.out.Line(map[string]string{"added": args[0]},
			fmt.Sprintf("Node %s has joined as a learner, and gets a vote once it has caught up.", terminal.Word(args[0])))
	})
}

func (p *program) clusterRemoveCommand() *cobra.Command {
	r := p.remote(&cobra.Command{Use: "remove NAME", Short: "Take a node out for good; a leader hands over first", Args: cobra.ExactArgs(1)})
	return r.completeNodes(func(adminclient.Node) bool { return true }).withAction(func(ctx context.Context, args []string) error {
		name := adminclient.Name(args[0])
		item, err := r.client.Cluster(ctx)
		if err != nil {
			return err
		} else if item.Value.Leader == name {
			leader, err := r.client.Transfer(ctx, "")
			if err != nil {
				return fmt.Errorf("node %s is the leader, and must hand over first: %w", name, err)
			}
			r.noteIf(true, fmt.Sprintf("Node %s has handed leadership to %s.", name, leader))
		}
		if err := r.client.RemoveNode(ctx, args[0]); err != nil {
			return err
		}
		return r.out.Line(map[string]string{"removed": args[0]}, fmt.Sprintf("Node %s has been removed.", name))
	})
}

func (p *program) clusterTransferCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "transfer [NAME]", Short: "Hand leadership to a node, or to the one that is furthest on, and wait until it leads", Args: cobra.MaximumNArgs(1),
	})
	return r.completeNodes(func(n adminclient.Node) bool { return n.Role == "follower" }).withAction(func(ctx context.Context, args []string) error {
		leader, err := r.client.Transfer(ctx, append(args, "")[0])
		if err != nil {
			return err
		}
		return r.out.Line(map[string]string{"leader": string(leader)}, fmt.Sprintf("Node %s is the leader.", leader))
	})
}
