//go:build linux

package benchmark

// row is one comparison.
type row struct {
	name, title string
	entries     int
	trial       int     // entries in a test, or 0 if another row tries the same load
	target      float64 // the least ratio to the second side, or 0
	byP99       bool    // the ratio is the peer's p99 over Weir's, not Weir's rate over the peer's
	sides       []side  // Weir's first
}

const usualSize = 100

var (
	pipelined = xadd{clients: 50, pipeline: 32, size: usualSize}
	crowded   = xadd{clients: 50, pipeline: 1, size: usualSize}
	alone     = xadd{clients: 1, pipeline: 1, size: usualSize}

	rows = []row{
		{name: "xadd", title: "XADD, 50 clients, pipelines of 32", entries: 1_000_000, trial: 3200, target: 3.5, sides: withValkey(pipelined.run)},
		{name: "xadd-clients", title: "XADD, 50 clients", entries: 150_000, target: 1.3, sides: withValkey(crowded.run)},
		{name: "xadd-alone", title: "XADD, one client", entries: 10_000, target: 1.2, sides: withValkey(alone.run)},
		{name: "xadd-lazy", title: "XADD, pipelined, a sync each second", entries: 1_000_000, target: 2, sides: []side{
			{"Weir, sync: 1s", weir("sync: 1s"), pipelined.run}, {"Redis, everysec", redis("everysec"), pipelined.run}}},
		{name: "consume", title: "XREADGROUP and XACK, 16 workers", entries: 1_000_000, trial: 3200, target: 6,
			sides: synced(consume{}.overRESP)},
		{name: "nats-publish", title: "nats bench js pub async", entries: 400_000, trial: 2000, target: 2, sides: []side{
			{"Weir", weir(""), natsPublish}, {"JetStream", jetStream(""), natsPublish},
			{"JetStream, always", jetStream("sync_interval: always"), fewer(50, natsPublish)}}},
		{name: "nats-consume", title: "nats bench js consume", entries: 400_000, trial: 2000, target: 2, sides: []side{
			{"Weir", weir(""), natsConsume}, {"JetStream", jetStream(""), natsConsume}}},
		{name: "kv-put", title: "Key-value put, 50 callers, a million keys", entries: 250_000, trial: 250, target: 1, sides: []side{
			{"Weir", weir(""), kvPut}, {"JetStream", jetStream(""), kvPut}}},
		{name: "kv-get", title: "Key-value get, 50 callers, a million keys", entries: 250_000, trial: 250, target: 1, sides: []side{
			{"Weir", weir(""), kvGet}, {"JetStream", jetStream(""), kvGet}}},
		{name: "kv-get-cached", title: "Key-value get, all in the cache", entries: 250_000, target: 1, sides: []side{
			{"Weir, memory: 512MiB", weir("memory: 512MiB"), kvGet}, {"JetStream", jetStream(""), kvGet}}},
		{name: "mqtt", title: "MQTT QoS 1 into a shared subscription", entries: 300_000, trial: 2000, target: 1, sides: []side{
			{"Weir", weir(mqttStream), mqttShared}, {"Mosquitto, in memory", mosquitto, mqttShared}}},
		{name: "websocket", title: "WebSocket consume and ack", entries: 1_000_000, trial: 3200, target: 0.5, sides: []side{
			{"Weir, WebSocket", weir(""), consume{}.overWebSocket}, {"Weir, RESP", weir(""), consume{}.overRESP}}},
		{name: "latency", title: "Publish to delivery at 10,000/s, p99", entries: 100_000, trial: 500, target: 1, byP99: true, sides: []side{
			{"Weir, memory: 8MiB", weir("memory: 8MiB"), paced}, {"Redis, always", redis("always"), paced}}},

		{name: "json", title: "XADD, pipelined, JSON events of 370 bytes", entries: 600_000, trial: 1600, sides: synced(varied(jsonEvents))},
		{name: "1KiB", title: "XADD, pipelined, 1 KiB of random bytes", entries: 400_000,
			sides: synced(varied(func() payloads { return randomBytes(1 << 10) }))},
		{name: "64KiB", title: "XADD, pipelined, 64 KiB of random bytes", entries: 9600, target: 1,
			sides: synced(xadd{clients: 50, pipeline: 32, size: 64 << 10}.run)},
		{name: "streams", title: "XADD, pipelined, 1,000 streams", entries: 1_000_000,
			sides: synced(xadd{clients: 50, pipeline: 32, size: usualSize, streams: 1000}.run)},
		{name: "tenfold", title: "XADD, pipelined, 10 million entries", entries: 10_000_000, sides: synced(pipelined.run)},
		{name: "cold", title: "XREADGROUP and XACK, a cold backlog", entries: 2_000_000, sides: []side{
			{"Weir", weir(""), consume{cold: true}.overRESP}, {"Redis, always", redis("always"), consume{}.overRESP}}},
		{name: "cluster", title: "nats bench js pub async, three nodes", entries: 300_000, sides: []side{
			{"Weir", weirCluster, natsPublish}, {"JetStream", jetStreamCluster(""), natsPublish},
			{"JetStream, always", jetStreamCluster("sync_interval: always"), fewer(10, natsPublish)}}},
		{name: "cluster-clients", title: "XADD, 50 clients, three nodes", entries: 100_000, target: 0.4, sides: replicated(crowded.run)},
		{name: "cluster-alone", title: "XADD, one client, three nodes", entries: 5000, target: 0.4, sides: replicated(alone.run)},
	}
)

// synced sets Weir beside a Redis that also syncs before it answers.
func synced(w work) []side {
	return []side{{"Weir", weir(""), w}, {"Redis, always", redis("always"), w}}
}

// replicated sets a cluster beside a single node.
func replicated(w work) []side {
	return []side{{"Weir", weirCluster, w}, {"Weir, one node", weir(""), w}}
}

func withValkey(w work) []side { return append(synced(w), side{"Valkey, always", valkey("always"), w}) }
