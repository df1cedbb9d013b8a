package packet

// Code is an MQTT 5 reason code. In a SUBACK, 0 to 2 are the QoS granted.
type Code byte

// The reason codes that the server uses.
const (
	Success                     Code = 0x00
	DisconnectWithWill          Code = 0x04
	NoMatchingSubscribers       Code = 0x10
	NoSubscriptionExisted       Code = 0x11
	UnspecifiedError            Code = 0x80
	MalformedPacket             Code = 0x81
	ProtocolError               Code = 0x82
	ImplementationSpecificError Code = 0x83
	UnsupportedProtocolVersion  Code = 0x84
	ClientIdentifierNotValid    Code = 0x85
	BadUserNameOrPassword       Code = 0x86
	NotAuthorized               Code = 0x87
	ServerUnavailable           Code = 0x88
	ServerBusy                  Code = 0x89
	ServerShuttingDown          Code = 0x8B
	BadAuthenticationMethod     Code = 0x8C
	KeepAliveTimeout            Code = 0x8D
	SessionTakenOver            Code = 0x8E
	TopicFilterInvalid          Code = 0x8F
	TopicNameInvalid            Code = 0x90
	PacketIdentifierNotFound    Code = 0x92
	ReceiveMaximumExceeded      Code = 0x93
	TopicAliasInvalid           Code = 0x94
	PacketTooLarge              Code = 0x95
	QuotaExceeded               Code = 0x97
	AdministrativeAction        Code = 0x98
)

// Failed reports whether c stands for a failure.
func (c Code) Failed() bool { return c >= UnspecifiedError }

// Error is a refusal. Text never repeats the client's bytes, so it is safe to log and to send as a reason string.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

func malformed(text string) error { return &Error{MalformedPacket, text} }
