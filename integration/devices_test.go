package integration

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

var (
	fleetSize    = flag.Int("devices.n", 10_000, "how many devices BenchmarkDevices connects")
	fleetSeconds = flag.Int("devices.seconds", 120, "for how long they publish")
)

// BenchmarkDevices holds devices with persistent sessions, a will and a subscription
// each, which publish 100 bytes once a second at QoS 1 on a captured topic.
func BenchmarkDevices(b *testing.B) {
	for b.Loop() {
		w, devices := startWeir(b, withMQTT), make([]*mqtttest.Conn, *fleetSize)
		for i := range devices {
			id := fmt.Sprint("device-", i)
			devices[i] = mqtttest.Connect(b, w.addr("mqtt"), mqtttest.Options{ClientID: id, Resume: true, SessionExpiry: 3600, KeepAlive: 600,
				Will: &packets.Publish{Topic: "status/" + id, Payload: []byte("offline"), Retain: true}})
			devices[i].Subscribe("commands/"+id+"/#", 1)
		}
		waits, start := make([][]time.Duration, len(devices)), time.Now().Add(time.Second)
		var running sync.WaitGroup
		for i, c := range devices {
			running.Go(func() {
				for second := range *fleetSeconds {
					due := start.Add(time.Duration(second)*time.Second + time.Duration(i)*time.Second/time.Duration(len(devices)))
					time.Sleep(time.Until(due))
					if c.Publish(fmt.Sprint("orders/device-", i), xaddPayload, 1) == 0 {
						waits[i] = append(waits[i], time.Since(due))
					}
				}
			})
		}
		running.Wait()
		all := slices.Sorted(slices.Values(slices.Concat(waits...)))
		expectEqual(b, "the acknowledged messages", len(all), len(devices)**fleetSeconds)
		w.dial().Expect("XLEN orders", fmt.Sprint(":", len(all)))
		b.ReportMetric(float64(len(all))/time.Since(start).Seconds(), "messages/s")
		b.ReportMetric(all[len(all)/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(all[len(all)*99/100].Seconds()*1000, "p99-ms")
		if b.ReportMetric(w.peakMemory(), "peak-MiB"); len(devices) <= 10_000 && w.peakMemory() > 500 {
			b.Error("the devices took more than 500 MiB")
		}
	}
}
