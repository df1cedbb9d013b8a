package mqtt

// difference is something that Mosquitto 2.0.20 and Weir do differently. The
// manual's table of differences has a row for each.
type difference string

// Where the specifications leave a choice.
const (
	defaultWindow   difference = "without a Receive Maximum Weir has 32 messages in flight; Mosquitto has 20"
	outboundAliases difference = "Weir uses topic aliases towards a client that allows them; Mosquitto does not"
	overlap         difference = "overlapping subscriptions: Weir sends one copy with all identifiers; in 5 Mosquitto sends one for each"
	absentMembers   difference = "Weir prefers a shared subscription's connected members; Mosquitto gives the others their turn too"
	badFilter       difference = "Weir refuses a bad filter in the SUBACK; Mosquitto closes the connection"
	forbidden311    difference = "publishing on $SYS or $share in 3.1.1: Weir closes the connection; Mosquitto acknowledges the message"
	unheardQoS2     difference = "with nobody subscribed Weir's PUBREC is 0x10; Mosquitto's is 0"
	unknownIDs      difference = "for an unknown packet ID Weir's PUBREL and PUBCOMP are 0x92; Mosquitto's are 0"
	refusalCodes    difference = "Weir answers a faulty CONNECT of version 5 with a CONNACK; Mosquitto just closes"
	keepAliveCode   difference = "Weir sends DISCONNECT 0x8D when the keep-alive runs out; Mosquitto just closes"
)

// Where Mosquitto departs from the specifications.
const (
	faultCodes          difference = "Weir's DISCONNECT has the code that the specification gives the fault; for some Mosquitto has another, or just closes"
	resent31            difference = "a SUBSCRIBE of MQTT 3.1 with DUP: Weir accepts it; Mosquitto closes the connection"
	overlapQoS          difference = "overlapping subscriptions in 3.1.1: Weir's one copy has the highest QoS; Mosquitto's may have a lower one"
	badShareName        difference = "Weir refuses a share name that is empty or a wildcard; Mosquitto accepts it"
	clientsIdentifier   difference = "a client's PUBLISH with a subscription identifier: Weir closes the connection; Mosquitto accepts it"
	tooManyInFlight     difference = "past the server's Receive Maximum Weir sends DISCONNECT 0x93; Mosquitto sends PUBREC 0x97"
	resendWindow        difference = "Weir resends within the new connection's Receive Maximum; Mosquitto exceeds it"
	refusedDelivery     difference = "after a PUBREC with an error Weir frees the message's place in the window; Mosquitto does not"
	droppedDelivery     difference = "a message too large for the client: Weir frees its place in the window; Mosquitto does not"
	packetSize          difference = "Weir keeps to a client's Maximum Packet Size; Mosquitto exceeds it by up to one byte"
	willOnTakeover      difference = "a takeover that resumes the session: Weir publishes a will that has no delay; Mosquitto does not"
	willOnSecondConnect difference = "a second CONNECT on one connection: Weir publishes the will; Mosquitto does not"
	willAtSessionEnd    difference = "Weir publishes a delayed will at once if a clean start or an expiry of 0 ends the session; Mosquitto does not"
)

// departs reports whether the scene's server is Mosquitto, and names what it does differently.
func (s *scene) departs(d difference) bool {
	s.Helper()
	if s.mosquitto {
		s.Log("difference:", d)
	}
	return s.mosquitto
}

// either returns what to expect of the scene's server.
func either[T any](s *scene, d difference, weir, mosquitto T) T {
	s.Helper()
	if s.departs(d) {
		return mosquitto
	}
	return weir
}
