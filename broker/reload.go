package broker

import (
	"context"
	"crypto/tls"
	"reflect"
	"strings"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// Reload applies the users of a configuration and its streams: their subjects, retention,
// groups and policies. It changes only what differs from the running configuration, so a
// setting that a client has changed stays unless cfg changes that key. It logs each change,
// reads the listeners' certificates again, and logs any other difference, which takes a
// restart. A client is disconnected if its user is gone or logs in differently now. If Reload
// is refused nothing has changed. cfg must not be changed afterwards.
func (b *Broker) Reload(ctx context.Context, cfg *config.Config) error {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	_, err := newAdapters(cfg, b.adapterTypes)
	listeners := b.allListeners()
	running, secure := *b.cfg, make([]*tls.Config, len(listeners))
	running.Streams, running.Users = cfg.Streams, cfg.Users
	for i := 0; i < len(listeners) && err == nil; i++ {
		opts := &listeners[i].opts // as it runs, whatever the file says now
		if err = opts.Config.Check(&running, opts.Item); err == nil {
			secure[i], err = opts.Config.TLS.load(opts.Item)
		}
	}
	former := b.Config()
	if err == nil && reflect.DeepEqual(configuredStreams(former), configuredStreams(cfg)) {
		b.running.Store(&running)
	} else if err == nil {
		err = b.reconfigure(ctx, &running)
	}
	if err != nil {
		return err
	}
	b.logDeclarations(ctx, former, cfg)
	neededLogin := b.NeedsLogin()
	b.users.set(cfg.Users)
	for i, l := range listeners {
		l.tls.Store(secure[i])
		for _, c := range l.open() {
			if c.revoked(neededLogin) {
				c.Drop("a reload has changed what its user may do")
			}
		}
	}
	if keys := b.cfg.NeedsRestart(cfg); len(keys) > 0 {
		b.logger.WarnContext(ctx, "some changes to the configuration take a restart", "keys", strings.Join(keys, ", "))
	}
	return nil
}

// configure makes cfg the running configuration. Only the start of a single node replaces
// what clients have set. A node that comes to lead a cluster must serve whatever its file
// says, so there what clients have set prevails in a conflict.
func (b *Broker) configure(ctx context.Context, cfg *config.Config) error {
	streams := configuredStreams(cfg)
	var result core.Configured
	err := b.Do(ctx, func(tx *Tx) (err error) {
		result, err = tx.Configure(streams, core.ConfigureOptions{
			KeepRunTime: b.started || b.cluster != nil, AllowConflicts: !b.started && b.cluster != nil,
		})
		if err == nil {
			b.running.Store(cfg)
		}
		return err
	})
	if err == nil {
		b.logSettings(ctx, result)
	}
	return err
}

func configuredStreams(cfg *config.Config) []core.ConfiguredStream {
	streams := make([]core.ConfiguredStream, len(cfg.Streams))
	for i, stream := range cfg.Streams {
		streams[i] = configured(stream)
	}
	return streams
}

func configured(stream config.Stream) core.ConfiguredStream {
	r := stream.Retention
	c := core.ConfiguredStream{Name: stream.Name, Subjects: stream.Subjects, Retention: core.Retention{
		MaxAge: r.MaxAge.Milliseconds(), MaxBytes: r.MaxBytes, MaxEntries: r.MaxEntries,
		RefuseWhenFull: r.RefuseWhenFull, KeepUnacked: r.KeepUnacked, DropAcked: r.DropAcked,
	}}
	for _, g := range stream.Groups {
		p := g.Policy
		policy := core.Policy{
			AckWait: p.AckWait.Milliseconds(), MaxDeliveries: p.MaxDeliveries, DeadLetter: p.DeadLetter,
			OrderBy: p.OrderBy, MaxPending: p.MaxPending, ConsumerExpiry: p.ConsumerExpiry.Milliseconds(),
		}
		for _, wait := range p.Backoff {
			policy.Backoff = append(policy.Backoff, wait.Milliseconds())
		}
		c.Groups = append(c.Groups, core.ConfiguredGroup{DeclaredGroup: core.DeclaredGroup{Name: g.Name, StartAtEnd: g.StartAtEnd}, Policy: policy})
	}
	return c
}
