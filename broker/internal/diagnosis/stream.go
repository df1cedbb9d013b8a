package diagnosis

import (
	"errors"

	"github.com/weirmq/weir/core"
)

// Stream applies the rule for a stream. refusal is the error that an append would get, or nil.
func (r *Report) Stream(name string, refusal error) {
	switch f := (Finding{Stream: name}); {
	case errors.Is(refusal, core.ErrIDsExhausted):
		f.Next = "Publish to another stream, or delete this one and create it again."
		r.add(refusingAppends, Critical, f, "The stream has used the greatest possible ID, so no entry can follow.")
	case errors.Is(refusal, core.ErrFull):
		f.Next, f.Command = "Let its groups catch up, trim it, or raise its limits.", command("groups", name)
		r.add(refusingAppends, Critical, f, "Appends are refused, because %s.", refusal)
	}
}

// DeadLetters applies the rule for a dead-letter stream.
func (r *Report) DeadLetters(name string, length int64) {
	if length > 0 {
		f := Finding{Stream: name, Count: length, Next: "Read why they failed, mend the cause, and then redrive them.", Command: command("redrive", name)}
		r.add(deadLetters, Warning, f, "The stream holds %s that groups gave up.", entries(length))
	}
}
