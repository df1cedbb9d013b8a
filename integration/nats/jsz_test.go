package nats

import (
	"encoding/json"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/admin"
	listener "github.com/weirmq/weir/adapters/nats"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// scalerView is the part of /jsz on which KEDA bases its decisions.
type scalerView struct {
	Cluster struct {
		Size int `json:"cluster_size"`
	} `json:"meta_cluster"`
	Accounts []struct {
		ID, Name string
		Streams  []scaledStream `json:"stream_detail"`
	} `json:"account_details"`
}

type scaledStream struct {
	Name   string
	Config struct{ Subjects []string }
	State  struct {
		Messages int
		First    int `json:"first_seq"`
		Last     int `json:"last_seq"`
	}
	Consumers []scaledConsumer `json:"consumer_detail"`
}

type scaledConsumer struct {
	Name       string
	Stream     string `json:"stream_name"`
	Pending    int    `json:"num_pending"`
	AckPending int    `json:"num_ack_pending"`
}

// jszAfterWork leaves some consumers halfway through their work, and returns the report.
func jszAfterWork(t *testing.T, addr, monitor string) (view scalerView) {
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	nc, err := natsgo.Connect(addr)
	check(nc, err)
	defer nc.Close()
	js, _ := jetstream.New(nc)
	ctx := t.Context()
	for _, name := range []string{"EMPTY", "JOBS", "PURGED"} {
		check(js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name + ".>"}}))
	}
	for _, subject := range strings.Fields("JOBS.a JOBS.b JOBS.a JOBS.a JOBS.b JOBS.a PURGED.a") {
		check(js.Publish(ctx, subject, nil))
	}
	purged, err := js.Stream(ctx, "PURGED")
	check(purged, err)
	check(nil, purged.Purge(ctx))
	for name, filter := range map[string]string{"all": "", "some": "JOBS.a"} {
		c, err := js.CreateConsumer(ctx, "JOBS", jetstream.ConsumerConfig{Durable: name, FilterSubject: filter})
		check(c, err)
		for i := range 3 {
			m, err := c.Next()
			if check(m, err); i == 1 {
				check(nil, m.DoubleAck(ctx))
			}
		}
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+monitor+"/jsz?acc=%24G&config=true&consumers=true", nil)
	response, err := http.DefaultClient.Do(request)
	check(response, err)
	defer func() { _ = response.Body.Close() }()
	check(nil, json.NewDecoder(response.Body).Decode(&view))
	streams := view.Accounts[0].Streams
	slices.SortFunc(streams, func(a, b scaledStream) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(streams[1].Consumers, func(a, b scaledConsumer) int { return strings.Compare(a.Name, b.Name) })
	return view
}

func TestJszIsLikeNATSServers(t *testing.T) {
	testserver.SkipIfShort(t)
	monitor := testserver.FreeAddr(t)
	_, port, _ := net.SplitHostPort(monitor)
	want := jszAfterWork(t, testserver.StartNATS(t, "--http_port", port).Addr, monitor)
	b := adaptertest.Start(t, `adapters: [{type: nats, listen: "127.0.0.1:0"}, {type: admin, listen: "127.0.0.1:0"}]`, listener.Type, admin.Type)
	addrs := map[string]string{}
	for _, a := range b.Addresses() {
		addrs[a.Type] = a.Addr.String()
	}
	got := jszAfterWork(t, addrs["nats"], addrs["admin"])
	if some := want.Accounts[0].Streams[1].Consumers[1]; !reflect.DeepEqual(got, want) || some != (scaledConsumer{"some", "JOBS", 1, 2}) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}
