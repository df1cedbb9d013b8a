package server

import (
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/internal/glob"
)

// report is the text of INFO.
type report struct{ strings.Builder }

func (r *report) add(key string, value any) { fmt.Fprintf(r, "%s:%v\r\n", key, value) }

var sections = []struct {
	title    string
	optional bool // left out unless asked for
	write    func(*client, *report)
}{
	{"Server", false, infoServer},
	{"Clients", false, infoClients},
	{"Memory", false, infoMemory},
	{"Persistence", false, infoPersistence},
	{"Storage", false, infoStorage},
	{"Stats", false, infoStats},
	{"Replication", false, func(_ *client, r *report) { r.add("role", "master"); r.add("connected_slaves", 0) }},
	{"CPU", false, infoCPU},
	{"Commandstats", true, infoCommands},
	{"Errorstats", false, infoErrors},
	{"Cluster", false, func(_ *client, r *report) { r.add("cluster_enabled", 0) }},
	{"Keyspace", false, infoKeyspace},
}

func info(c *client, args [][]byte) error {
	asked := func(word string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return is(arg, word) })
	}
	all, usual := asked("ALL") || asked("EVERYTHING"), len(args) == 1 || asked("DEFAULT")
	var r report
	for _, section := range sections {
		if all || usual && !section.optional || asked(strings.ToUpper(section.title)) {
			if r.Len() > 0 {
				r.WriteString("\r\n")
			}
			r.WriteString("# " + section.title + "\r\n")
			section.write(c, &r)
		}
	}
	c.out.Text(r.String())
	return nil
}

func (c *client) port() string {
	_, port, _ := net.SplitHostPort(c.conn.LocalAddr().String())
	return port
}

func infoServer(c *client, r *report) {
	up := time.Since(c.server.started)
	r.add("redis_version", protocol.RedisVersion)
	r.add("server_name", "weir")
	r.add("redis_mode", "standalone")
	r.add("os", runtime.GOOS+" "+runtime.GOARCH)
	r.add("arch_bits", strconv.IntSize)
	r.add("process_id", os.Getpid())
	r.add("run_id", c.server.runID)
	r.add("tcp_port", c.port())
	r.add("server_time_usec", time.Now().UnixMicro())
	r.add("uptime_in_seconds", int64(up.Seconds()))
	r.add("uptime_in_days", int64(up.Hours()/24))
}

func infoClients(c *client, r *report) {
	var blocked, subscribed, tracking, watching int
	clients := c.pick()
	for _, s := range clients {
		blocked += countTrue(s.blocked)
		subscribed += countTrue(s.subscribed())
		tracking += countTrue(s.tracking)
		watching += countTrue(s.watched > 0)
	}
	r.add("connected_clients", len(clients))
	r.add("maxclients", c.server.maxClients())
	r.add("blocked_clients", blocked)
	r.add("tracking_clients", tracking)
	r.add("pubsub_clients", subscribed)
	r.add("watching_clients", watching)
}

func infoMemory(c *client, r *report) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	used, held := samples[0].Value.Uint64(), samples[1].Value.Uint64()-samples[2].Value.Uint64()
	r.add("used_memory", used)
	r.add("used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20)))
	r.add("used_memory_rss", held)
	scripts, scriptBytes := c.server.scripts.Size()
	r.add("number_of_cached_scripts", scripts)
	r.add("used_memory_scripts", scriptBytes)
	r.add("maxmemory", 0)
	r.add("maxmemory_policy", "noeviction")
}

func infoPersistence(_ *client, r *report) {
	r.add("loading", 0)
	r.add("rdb_bgsave_in_progress", 0)
	r.add("aof_enabled", 1)
	r.add("aof_rewrite_in_progress", 0)
	r.add("aof_last_write_status", "ok") // a broker whose log has failed answers nobody
}

func infoStorage(c *client, r *report) {
	s := c.tx.Storage()
	r.add("memory_budget", c.server.b.Config().Memory)
	clientMemory, drops := c.server.b.ClientMemory()
	r.add("max_client_memory", c.server.b.Config().Limits.MaxClientMemory)
	r.add("client_memory_bytes", clientMemory)
	r.add("client_memory_drops", drops)
	values := c.tx.ValueTotals()
	r.add("max_value_memory", values.MaxMemory)
	r.add("value_memory_bytes", values.Memory)
	r.add("refused_value_writes", values.Refused)
	r.add("unwritten_bytes", s.Unwritten)
	r.add("cached_bytes", s.Cached)
	r.add("block_files", s.BlockFiles)
	r.add("block_bytes", s.BlockBytes)
	r.add("checkpoints", s.Checkpoints)
	r.add("longest_checkpoint_pause_usec", s.LongestPause.Microseconds())
	r.add("dropped_unacked_entries", s.DroppedUnacked)
	r.add("abandoned_entries", s.Abandoned)
	counters := c.tx.BacklogCounts()
	maps.Copy(counters, c.tx.Counters())
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		r.add(name, counters[name])
	}
	r.add("disk_full", countTrue(s.Refusal != ""))
}

func infoStats(c *client, r *report) {
	s := c.server.stats.Load()
	var calls, errors int64
	for i := range s.commands {
		calls += s.commands[i].calls.Load()
	}
	for _, code := range s.errors.names() {
		errors += int64(s.errors.get(code))
	}
	r.add("total_connections_received", s.connections.Load())
	r.add("total_commands_processed", calls)
	r.add("total_net_input_bytes", s.bytesIn.Load())
	r.add("total_net_output_bytes", s.bytesOut.Load())
	r.add("expired_keys", c.tx.ValueTotals().Expired)
	r.add("evicted_keys", 0)
	r.add("pubsub_channels", c.server.subscribers[channels].len())
	r.add("pubsub_patterns", c.server.subscribers[patterns].len())
	r.add("pubsubshard_channels", c.server.subscribers[shardChannels].len())
	r.add("total_error_replies", errors)
}

func infoCommands(c *client, r *report) {
	for _, cmd := range allCommands {
		s := c.server.statsOf(cmd)
		calls, rejected, usec := s.calls.Load(), s.rejected.Load(), s.nanoseconds.Load()/1000
		if calls+rejected > 0 {
			r.add("cmdstat_"+cmd.name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				calls, usec, float64(usec)/float64(max(calls, 1)), rejected, s.failed.Load()))
		}
	}
}

func infoErrors(c *client, r *report) {
	counts := &c.server.stats.Load().errors
	for _, code := range counts.names() {
		r.add("errorstat_"+code, fmt.Sprintf("count=%d", counts.get(code)))
	}
}

func infoKeyspace(c *client, r *report) {
	all, expiring := c.tx.Streams()
	values := c.tx.ValueTotals()
	if all += values.Keys(); c.tx.Denied() == nil && all > 0 { // only an admin sees the counts
		r.add("db0", fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", all, expiring+values.Expiring))
	}
}

// configGet describes the broker in the words of Redis's settings.
func configGet(c *client, args [][]byte) error {
	cfg, fsync := c.server.b.Config(), "always"
	if cfg.SyncInterval > 0 {
		fsync = "everysec"
	}
	settings := [][2]string{
		{"appendfsync", fsync}, {"appendonly", "yes"}, {"cluster-enabled", "no"}, {"databases", "1"},
		{"latency-monitor-threshold", "0"}, {"latency-tracking", "no"}, {"slowlog-log-slower-than", "-1"},
		{"maxclients", strconv.Itoa(c.server.maxClients())}, {"maxmemory", "0"}, {"maxmemory-policy", "noeviction"},
		{"notify-keyspace-events", ""}, {"port", c.port()}, {"proto-max-bulk-len", strconv.Itoa(cfg.Limits.MaxEntrySize)},
		{"max-value-memory", strconv.FormatInt(cfg.Limits.MaxValueMemory, 10)},
		{"save", ""}, {"stream-idmp-duration", "100"}, {"stream-idmp-maxsize", "100"}, {"timeout", "0"},
	}
	settings = slices.DeleteFunc(settings, func(setting [2]string) bool {
		return !slices.ContainsFunc(args[2:], func(pattern []byte) bool { return glob.Match(strings.ToLower(string(pattern)), setting[0]) })
	})
	c.out.Map(len(settings))
	for _, setting := range settings {
		c.out.String(setting[0]).String(setting[1])
	}
	return nil
}

func configSet(*client, [][]byte) error {
	return failure("ERR CONFIG SET is not supported: Weir is configured in broker.yaml")
}
