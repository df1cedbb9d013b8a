package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

// server is a connection, and what is known of its other end.
type server struct {
	*conn
	info map[string]string
	weir bool
}

// open connects and logs in. It tries twice, because a server may close even a new connection as idle.
func open(ctx context.Context, a Address) (*server, error) {
	for last := false; ; last = true {
		c, err := dial(ctx, a)
		if err != nil {
			return nil, err
		}
		s := &server{conn: c}
		if err = c.login(a); err == nil {
			s.info, err = s.section("default")
		}
		if err == nil {
			s.weir = s.info["server_name"] == "weir"
			return s, nil
		}
		c.close()
		if c.closed() && !last {
			continue
		}
		if c.broken != nil && a.TLS == nil {
			err = fmt.Errorf("%w; if it wants TLS, use rediss://", err)
		}
		return nil, err
	}
}

// section returns a part of INFO.
func (s *server) section(name string) (map[string]string, error) {
	reply, err := s.do("INFO", name)
	fields := map[string]string{}
	for line := range strings.Lines(reply.text) {
		if key, text, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[key] = text
		}
	}
	return fields, err
}

// atLeast reports whether the server has the commands of that version of Redis.
func (s *server) atLeast(major, minor int) bool {
	var has [2]int
	_, _ = fmt.Sscanf(s.info["redis_version"], "%d.%d", &has[0], &has[1]) // no version counts as the oldest
	return slices.Compare(has[:], []int{major, minor}) >= 0
}

func (s *server) serves(command string) (bool, error) {
	reply, err := s.do("COMMAND", "INFO", command)
	return len(reply.at(0).items) > 0, err
}

// scan passes on the names of keys a page at a time. A name may come twice.
func (s *server) scan(each func(names []string) error, options ...any) error {
	for cursor := "0"; ; {
		reply, err := s.do(append([]any{"SCAN", cursor, "COUNT", 1000}, options...)...)
		if err == nil {
			err = each(reply.at(1).texts())
		}
		if cursor = reply.at(0).text; err != nil || cursor == "0" {
			return err
		}
	}
}

// streams returns the names that match, in order.
func (s *server) streams(pattern string) ([]string, error) {
	found := map[string]bool{}
	err := s.scan(func(names []string) error {
		for _, name := range names {
			found[name] = true
		}
		return nil
	}, "MATCH", cmp.Or(pattern, "*"), "TYPE", "stream")
	return slices.Sorted(maps.Keys(found)), err
}

// pair is a connection to each side.
type pair struct{ redis, weir *server }

// connect opens both sides, and checks that one is Redis and the other is Weir.
func connect(ctx context.Context, opts *Options) (p pair, err error) {
	if p.redis, err = open(ctx, opts.Redis); err != nil {
		return p, err
	}
	if p.weir, err = open(ctx, opts.Weir); err != nil {
		p.redis.close()
		return p, err
	}
	p.redis.keepConnected(ctx, opts.Redis)
	p.weir.keepConnected(ctx, opts.Weir)
	if err = p.check(opts); err == nil {
		err = p.retry(func() error { return p.redis.selectDatabase(opts.Redis) })
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func (p pair) check(opts *Options) error {
	redis, weir := p.redis, p.weir
	switch mode := cmp.Or(redis.info["redis_mode"], redis.info["server_mode"]); {
	case redis.info["run_id"] == weir.info["run_id"] && redis.weir == weir.weir:
		return fmt.Errorf("%s and %s are the same server; name Redis in the argument, and Weir with --weir", redis.name, weir.name)
	case redis.weir && !weir.weir:
		return fmt.Errorf("the addresses are the wrong way round: %s is Weir, and %s is not; name Redis in the argument, and Weir with --weir", redis.name, weir.name)
	case !weir.weir:
		return fmt.Errorf("%s is not Weir; name Weir's RESP port with --weir", weir.name)
	case redis.weir:
		return fmt.Errorf("%s is another Weir; copy between two with `weir backup` and `weir restore`", redis.name)
	case opts.Weir.Database != 0:
		return fmt.Errorf("--weir names database %d, and Weir has only database 0", opts.Weir.Database)
	case mode == "cluster" || redis.info["cluster_enabled"] == "1":
		return fmt.Errorf("%s is a node of a Redis Cluster, which is not handled", redis.name)
	case mode == "sentinel":
		return fmt.Errorf("%s is a Sentinel; name the primary itself", redis.name)
	case redis.info["master_link_status"] == "down":
		return fmt.Errorf("%s is a read-only replica that has lost its primary; name the primary", redis.name)
	case !redis.atLeast(6, 0):
		return fmt.Errorf("%s is Redis %s, and 6.0 or later is needed", redis.name, terminal.Line(redis.info["redis_version"]))
	}
	return nil
}

func (p pair) close() {
	p.redis.close()
	p.weir.close()
}

// facts is the reply to WEIR.INSPECT STREAM.
type inspection struct {
	state, source, token   string
	groups, data, settings []string
}

func (s *server) inspect(stream string) (inspection, error) {
	v, err := s.do("WEIR.INSPECT", "STREAM", stream)
	return inspection{
		v.get("state").text, v.get("source").text, v.get("token").text,
		v.get("imported-groups").texts(), v.get("data").texts(), v.get("settings").texts(),
	}, err
}
