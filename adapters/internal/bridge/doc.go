// Package bridge has what the bridges to other brokers share. It knows no protocol.
//
//   - [Checker] and [CheckSiblings] check a bridge's item in broker.yaml.
//   - [Open] registers a bridge, and returns the [Log] that reports on it.
//   - [Maintain] reconnects a bridge's links, and [Conn] tells a slow connection from a dead one.
//   - [Inbound] stores what arrives, and acknowledges it after the commit.
//   - [Outbound] sends a group's entries, and acknowledges them once the remote has.
//
// A bridge acts for the broker, so rights do not apply to it. The shard's lock guards none of this package's state.
// The package may import broker, core and config.
package bridge
