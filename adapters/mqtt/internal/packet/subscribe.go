package packet

// The bodies of a SUBSCRIBE and an UNSUBSCRIBE, each with one filter or more:
//
//	| ID: u16 | properties | filter: text | options: u8 | ...
//	| ID: u16 | properties | filter: text | ...
//
// Of the options, 3.1.1 has only the QoS and reserves the rest.
const (
	optionQoS               = 0x03
	optionNoLocal           = 0x04
	optionRetainAsPublished = 0x08
	optionRetainHandling    = 0x30
	optionReserved          = 0xC0
)

// Subscription is a topic filter, whose syntax is unchecked, and its options.
type Subscription struct {
	Filter                     string
	QoS                        byte
	NoLocal, RetainAsPublished bool
	RetainHandling             byte // send retained messages: 0 always, 1 if new, 2 never
}

// Subscribe asks for 1 to 10,000 subscriptions.
type Subscribe struct {
	ID             uint16
	SubscriptionID uint32 // 0 if absent
	Subscriptions  []Subscription
}

// Unsubscribe ends 1 to 10,000 subscriptions.
type Unsubscribe struct {
	ID      uint16
	Filters []string
}

func (r *reader) subscribe() *Subscribe {
	s := &Subscribe{ID: r.packetID()}
	r.properties(nil, func(id byte) bool {
		if id == propSubscriptionID {
			s.SubscriptionID = r.subscriptionID()
		}
		return id == propSubscriptionID
	})
	for r.moreFilters(len(s.Subscriptions)) {
		s.Subscriptions = append(s.Subscriptions, r.subscription())
	}
	return s
}

func (r *reader) subscription() Subscription {
	filter, options := r.text(), r.byte()
	switch {
	case options&optionReserved != 0 || r.v != V5 && options > optionQoS:
		r.fail(MalformedPacket, "a reserved subscription option is set")
	case options&optionQoS == optionQoS:
		r.fail(ProtocolError, "a subscription's QoS must be 0, 1 or 2")
	case options&optionRetainHandling == optionRetainHandling:
		r.fail(ProtocolError, "Retain Handling must be 0, 1 or 2")
	}
	return Subscription{
		Filter:            filter,
		QoS:               options & optionQoS,
		NoLocal:           options&optionNoLocal != 0,
		RetainAsPublished: options&optionRetainAsPublished != 0,
		RetainHandling:    options & optionRetainHandling >> 4,
	}
}

func (r *reader) unsubscribe() *Unsubscribe {
	u := &Unsubscribe{ID: r.packetID()}
	r.properties(nil, func(byte) bool { return false })
	for r.moreFilters(len(u.Filters)) {
		u.Filters = append(u.Filters, r.text())
	}
	return u
}

// moreFilters reports whether a filter follows the n that have been read. It refuses a packet with none or too many.
func (r *reader) moreFilters(n int) bool {
	switch {
	case n == 0 && !r.more():
		r.fail(ProtocolError, "the packet has no topic filter")
	case n == maxFilters && r.more():
		r.fail(QuotaExceeded, "a packet may have at most 10,000 topic filters")
	}
	return r.more()
}
