package shard

import (
	"fmt"
	"strings"

	"github.com/weirmq/weir/broker/internal/audit"
	"github.com/weirmq/weir/core/settings"
)

// audit logs an administrative change when the step ends, if a connection started tx. group may be empty. The
// details are names and values, as for slog, and must not change afterwards.
func (tx *Tx) audit(stream, group, action string, details ...any) {
	if from := tx.caller.From(); from != nil {
		kind := audit.Kind{User: tx.caller.User().Name(), Stream: stream, Group: group, Action: action}
		tx.changes = append(tx.changes, audit.Change{Kind: kind, From: from, Details: details})
	}
}

// audited is checkedErr for an administrative operation. It calls audit if the operation changes anything.
func (tx *Tx) audited(denial error, operation func() error, stream, group, action string, details ...any) error {
	before, _ := tx.s.engine.Open()
	err := checkedErr(denial, operation)
	if after, _ := tx.s.engine.Open(); err == nil && after != before {
		tx.audit(stream, group, action, details...)
	}
	return err
}

// shown returns the settings that are not off, as text for the log.
func shown[T any](table settings.Table[T], of T) string {
	var off T
	var parts []string
	for _, key := range table {
		if value := fmt.Sprint(key.Get(&of)); value != fmt.Sprint(key.Get(&off)) {
			parts = append(parts, key.Name+"="+value)
		}
	}
	return strings.Join(parts, " ")
}
