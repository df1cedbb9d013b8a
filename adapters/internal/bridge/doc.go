// Package bridge is what bridges to other brokers have in common. It knows no
// protocol: [Keep] holds connections up, [Inbound] stores what arrives and
// acknowledges it after the commit, [Outbound] sends a group's entries and
// acknowledges them once the remote has, and [Log] reports on all three. [Socket]
// tells a slow link from a dead one. [Checker] and [CheckSiblings] refuse what is wrong in broker.yaml.
package bridge
