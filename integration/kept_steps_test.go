package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eclipse/paho.golang/packets"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

func (k *keeper) pick(choices ...string) string { return choices[k.random.IntN(len(choices))] }

func (k *keeper) do(command string) resptest.Value { return k.resp.Do(strings.Fields(command)...) }

func (k *keeper) newValue() string {
	k.serial++
	return fmt.Sprint("m", k.serial)
}

func (k *keeper) step() {
	group := k.pick("a", "b")
	switch roll := k.random.IntN(200); {
	case roll < 90:
		k.publish()
	case roll < 110:
		k.work("queue", group, false)
	case roll < 140:
		k.work(k.pick("guarded", "capped", "inbound"), "g", false)
	case roll < 165:
		k.changeGroup(group)
	case roll < 175:
		k.workOverMQTT(group)
	case roll < 185:
		k.workOverNATS(group)
	case roll < 198:
		k.visitSession(k.pick("phone", "tablet", "watch"))
	default:
		k.weir.Kill()
		k.weir.start()
		k.connect()
	}
}

// add appends an entry. options come before its ID.
func (k *keeper) add(stream, options, id, field string) {
	value := k.newValue()
	if reply := k.do(fmt.Sprint("XADD ", stream, " ", options, " ", id, " ", field, " ", value)); reply.Kind == '$' {
		k.ledger.Accept(stream, value)
		k.values[[2]string{stream, reply.Text}] = value
	}
}

func (k *keeper) publish() {
	trim := k.pick("", "MAXLEN 2", "MAXLEN 0 DELREF", "MINID 9999999999999")
	switch value, subject := k.newValue(), k.pick("a", "b"); k.random.IntN(10) {
	case 0:
		k.add("queue", "", "*", "data")
	case 1:
		expectEqual(k, "the PUBACK", k.mqtt.Publish("queue/"+subject, value, 1), 0)
		k.ledger.Accept("queue", value)
	case 2:
		_, err := k.js.Publish(k.Context(), "queue."+subject, []byte(value))
		must(k, err)
		k.ledger.Accept("queue", value)
	case 3:
		k.add("guarded", trim, "*", "data")
	case 4, 5:
		k.add("capped", k.pick("", "", "", trim), "*", "data")
	case 6:
		k.add("aged", "", k.pick(strconv.Itoa(k.serial), "*"), "data")
	case 7:
		k.add("outbound", "", "*", k.pick("data", "data", "other"))
	case 8:
		k.mosquitto.Publish(k.name+"/"+subject, value, 1)
		k.ledger.Accept("inbound", value)
	default:
		if k.mqtt.Publish("live/"+subject, value, byte(1+k.random.IntN(2))) < 0x80 {
			for _, session := range k.sessions {
				k.ledger.Accept(session, value)
			}
		}
	}
}

// work reads a few entries over RESP. Unless it is diligent it also gives some back, gives some up and forgets some.
func (k *keeper) work(stream, group string, diligent bool) {
	reply, in := k.do("XREADGROUP GROUP "+group+" w COUNT 3 STREAMS "+stream+" >"), " "+stream+" "+group+" "
	if len(reply.Items) == 0 {
		return
	}
	for _, entry := range reply.Items[0].Items[1].Items {
		if id := entry.Items[0].Text; diligent || k.random.IntN(2) == 0 {
			k.ledger.Settle(stream, valueOf(entry.Items[1]), checker.Acked)
			k.do("XACK" + in + id)
		} else if verb := k.pick("NACK", "TERM", ""); verb != "" && (stream != "inbound" || verb == "NACK") {
			k.do("WEIR." + verb + in + "w " + id)
		}
	}
}

// changeGroup does something to a group of the queue that is no acknowledgement. It may be refused.
func (k *keeper) changeGroup(group string) {
	k.do(strings.ReplaceAll(k.pick(
		"XGROUP CREATE queue G $", "XGROUP CREATE queue G $", "XGROUP CREATE queue G 0", "XGROUP DESTROY queue G",
		"XGROUP SETID queue G $", "XGROUP SETID queue G 0", "XGROUP DELCONSUMER queue G w", "XCLAIM queue G w 0 1-1 LASTID "+k.resp.Do("TIME").Items[0].Text+"000",
		"WEIR.POLICY SET queue G ack_wait 10 max_deliveries 1", "WEIR.POLICY SET queue G dead_letter dead", "WEIR.POLICY CLEAR queue G",
	), " G", " "+group))
}

// take acknowledges a message.
func (k *keeper) take(c *mqtttest.Conn, account string, m *mqtttest.Message) {
	k.ledger.Settle(account, string(m.Payload), checker.Acked)
	c.Send(&packets.Puback{PacketID: m.PacketID})
}

// workOverMQTT joins for a moment, which makes the group if it is missing. At QoS 0 it acknowledges nothing.
func (k *keeper) workOverMQTT(group string) {
	c, qos := mqtttest.Connect(k, k.weir.addr("mqtt"), mqtttest.Options{ClientID: "worker"}), byte(k.random.IntN(2))
	c.Subscribe("$share/"+group+"/queue/"+k.pick("#", "#", "a"), qos)
	for i, m := range c.Drain() {
		if verdict := k.random.IntN(3); i < 4 && qos > 0 && verdict == 0 {
			k.take(c, "queue", m)
		} else if i < 4 && qos > 0 && verdict == 1 {
			c.Send(&packets.Puback{PacketID: m.PacketID, ReasonCode: packets.PubackUnspecifiedError})
		}
	}
	c.Drop()
	k.do("XGROUP DESTROY queue " + k.pick("a", "b") + "/queue/a")
}

func (k *keeper) workOverNATS(group string) {
	c, err := k.js.Consumer(k.Context(), "queue", group)
	if err != nil {
		c, err = k.js.CreateConsumer(k.Context(), "queue", jetstream.ConsumerConfig{Durable: group, DeliverPolicy: jetstream.DeliverNewPolicy, MaxDeliver: 1})
		must(k, err)
	}
	batch, err := c.FetchNoWait(3)
	must(k, err)
	for m := range batch.Messages() {
		verb := k.pick("+ACK", "-NAK", "+TERM")
		if verb == "+ACK" {
			k.ledger.Settle("queue", string(m.Data()), checker.Acked)
		}
		_, err = k.js.Conn().RequestWithContext(k.Context(), m.Reply(), []byte(verb))
		must(k, err)
	}
}

func (k *keeper) resume(session string) *mqtttest.Conn {
	return mqtttest.Connect(k, k.weir.addr("mqtt"), mqtttest.Options{ClientID: session, Resume: true, SessionExpiry: 3600})
}

// visitSession subscribes the first time. Later it acknowledges some of what has come, and loses its connection.
func (k *keeper) visitSession(session string) {
	c := k.resume(session)
	if !slices.Contains(k.sessions, session) {
		c.Subscribe("live/#", 1)
		k.sessions = append(k.sessions, session)
	}
	waiting := c.Drain()
	for _, m := range waiting[:k.random.IntN(len(waiting)+1)] {
		k.take(c, session, m)
	}
	c.Drop()
}
