package broker

import (
	"context"
	"log/slog"
	"reflect"
	"strings"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/catalog"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// Reload applies the users of a configuration, and its streams with their subjects, retention, groups and policies.
// Only an admin may call it. If it is refused, nothing has changed. cfg must not be changed afterwards.
//
// Reload changes only what differs from the running configuration. So a setting that a client has changed stays,
// unless cfg changes that key. On a follower in a cluster, the streams take effect when the node comes to lead.
//
// Reload also reads the listeners' certificates again, and disconnects the clients whose user is gone or has other
// credentials now. It logs each change, and any other difference, which takes a restart.
func (b *Broker) Reload(ctx context.Context, cfg *config.Config) error {
	return b.ReloadWithLog(ctx, cfg, b.Logger())
}

// ReloadWithLog is Reload, but reports the changes to logger.
func (b *Broker) ReloadWithLog(ctx context.Context, cfg *config.Config, logger *slog.Logger) error {
	if err := b.actor.User().MayAdminister(); err != nil {
		return err
	}
	n := b.node
	n.reloading.Lock()
	defer n.reloading.Unlock()
	if n.cluster == nil {
		return n.reload(ctx, cfg, logger)
	} else if n.cluster.stopping.Load() {
		return ErrClosed
	}
	if err := n.cluster.files.Refresh(func() error { return n.reload(ctx, cfg, logger) }); err != nil {
		return err
	}
	// This reads the bridges' files too, for the next term. It fails only if the new configuration names other files.
	_ = n.cluster.files.Refresh(func() error { return Check(n.running.Load(), n.opts) })
	return nil
}

func (n *node) reload(ctx context.Context, cfg *config.Config, logger *slog.Logger) error {
	if err := Check(cfg, n.opts); err != nil {
		return err
	}
	former, next := n.running.Load(), *n.cfg
	next.Streams, next.Users = cfg.Streams, cfg.Users
	applyToPorts, err := n.ports.PrepareReload(&next)
	if err != nil {
		return err
	}
	if streams := catalog.Streams(cfg); !reflect.DeepEqual(streams, catalog.Streams(former)) {
		if err := n.reloadStreams(ctx, streams, logger); err != nil {
			return err
		}
	}
	n.running.Store(&next)
	catalog.LogDifferences(logger, former, cfg)
	applyToPorts()
	access.LogUnfitNames(logger, cfg.Users)
	if keys := n.cfg.NeedsRestart(cfg); len(keys) > 0 {
		logger.Warn("some changes to the configuration take a restart", "keys", strings.Join(keys, ", "))
	}
	return nil
}

func (n *node) reloadStreams(ctx context.Context, streams []core.ConfiguredStream, logger *slog.Logger) error {
	t := n.current.Load()
	if n.cluster != nil && (!isClosed(t.serving) || t.ending.Err() != nil) {
		return t.shard.CheckConfiguration(streams) // so that a conflict is reported now, and not at a failover
	}
	// The shard is changed as soon as the transaction has run, so the wait for its commit must not be cut short.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	changes, err := t.configure(context.WithoutCancel(ctx), streams, core.ConfigureOptions{KeepRunTime: true})
	if err == nil {
		catalog.LogSettings(logger, changes)
	}
	return err
}
