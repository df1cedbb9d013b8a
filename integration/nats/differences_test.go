package nats

// difference is something that nats-server 2.15.3 and Weir do differently. The
// manual's table of differences has a row for each.
type difference string

// In the client protocol.
const (
	parserError difference = "a line with wrong arguments: Weir sends -ERR 'Parser Error'; nats-server just closes"
	badHeader   difference = "a malformed header block: Weir sends -ERR and closes; nats-server passes it on"
)

// What Weir answers with a JetStream error.
const (
	mirrors            difference = "Weir refuses mirrors"
	sources            difference = "Weir refuses sources"
	republishFunctions difference = "Weir refuses functions other than wildcard in a republish destination"
	subjectTransforms  difference = "Weir refuses subject transforms"
	replayOriginal     difference = "Weir refuses the replay policy original"
	priorityGroups     difference = "Weir refuses priority groups"
	snapshots          difference = "Weir refuses snapshots"
)

// What the CLI asks for by default, and so cannot be refused.
const answeredOff difference = "Weir answers allow_atomic and allow_batched as off"

// departs reports whether the scene's server is nats-server, and names what it does differently.
func (s *scene) departs(d difference) bool {
	s.Helper()
	if s.natsServer {
		s.Log("difference:", d)
	}
	return s.natsServer
}

// either returns what to expect of the scene's server.
func either[T any](s *scene, d difference, weir, natsServer T) T {
	s.Helper()
	if s.departs(d) {
		return natsServer
	}
	return weir
}

// refusedByWeir checks that Weir refused a request and that nats-server did not. It
// reports whether the request was refused.
func (s *scene) refusedByWeir(d difference, err error) bool {
	s.Helper()
	if s.departs(d) {
		s.ok(err)
		return false
	}
	s.contains("the error's description", s.apiError(err).Description, "not supported by Weir")
	return true
}
