package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// jszPath is nats-server's report on JetStream. Weir serves the part of it that an autoscaler needs.
//
// The report leaves out "meta_cluster". KEDA then takes the answer of the node that it called, which is the leader's,
// and does not search /varz for other nodes.
const jszPath = "/jsz"

// globalAccount is what nats-server calls its account if none is configured.
const globalAccount = "$G"

type jszStream struct {
	Name      string        `json:"name"`
	Config    *jszConfig    `json:"config,omitempty"`
	State     jszState      `json:"state"`
	Consumers []jszConsumer `json:"consumer_detail,omitempty"`
}

type jszConfig struct {
	Subjects []string `json:"subjects,omitempty"`
}

type jszState struct {
	Messages  int64  `json:"messages"`
	Bytes     int64  `json:"bytes"`
	FirstSeq  uint64 `json:"first_seq"`
	LastSeq   uint64 `json:"last_seq"`
	Consumers int    `json:"consumer_count"`
}

type jszConsumer struct {
	Stream     string `json:"stream_name"`
	Name       string `json:"name"`
	Pending    int64  `json:"num_pending"`
	AckPending int    `json:"num_ack_pending"`
	// Without a leader's name, KEDA would go on using the last figures of a stream that has been deleted.
	Cluster struct {
		Leader string `json:"leader"`
	} `json:"cluster"`
}

// jszReport is one answer. It is written a few streams at a time, so its memory does not depend on their number.
type jszReport struct {
	withAccount, withStreams, withConsumers, withConfig bool
	leader                                              string

	streams int
	totals  jszState
	out     bytes.Buffer
}

// accountLogin returns a login given as "acc=NAME:PASSWORD". KEDA has no other way to send one.
func (r *request) accountLogin() (name, password string, ok bool) {
	if r.matched.path != jszPath {
		return "", "", false
	}
	return strings.Cut(r.http.URL.Query().Get("acc"), ":")
}

// loginAsAccount takes only a user who can do nothing but monitor, because KEDA and proxies log URLs.
func (r *request) loginAsAccount(name, password string) error {
	err := r.conn.Login(r.ctx, name, password)
	if err == nil && r.b.NeedsLogin() && !r.conn.User().OnlyMonitors() {
		r.conn.Logout()
		return fmt.Errorf("%w: a password in the URL must be that of a user with monitor: true and no other right", broker.ErrDenied)
	}
	return err
}

// accountName returns the name that was asked for, since Weir has no accounts. It never repeats a password.
func (r *request) accountName() string {
	if _, _, isLogin := r.accountLogin(); isLogin {
		return globalAccount
	}
	return cmp.Or(r.text("acc"), globalAccount)
}

// natsFlag is flag, with the further spellings that nats-server takes, such as "1".
func (a *arguments) natsFlag(key string) bool {
	value, err := strconv.ParseBool(cmp.Or(a.text(key), "false"))
	if err != nil {
		a.fail(badRequest("%q must be true or false", key))
	}
	return value
}

// jsz waits for no commit, like metrics.
func (r *request) jsz() (any, error) {
	report := &jszReport{withConsumers: r.natsFlag("consumers"), withConfig: r.natsFlag("config"), leader: "weir"}
	report.withStreams = r.natsFlag("streams") || report.withConsumers
	report.withAccount = r.natsFlag("accounts") || report.withStreams || r.has("acc")
	if r.invalid != nil {
		return nil, r.invalid
	}
	if r.cluster != nil {
		report.leader = cmp.Or(r.cluster.View().Leader, report.leader)
	}
	s := r.walker()
	if r.user.MayMonitor() == nil {
		s.b = r.service.b // a monitor has no right to any stream
	}
	r.w.Header().Set("Content-Type", "application/json")
	account, _ := json.Marshal(r.accountName())
	report.out.WriteString("{")
	if report.withAccount {
		fmt.Fprintf(&report.out, `"account_details":[{"name":%s,"id":%[1]s,"stream_detail":[`, account)
	}
	begun := false
	err := s.scan(func(streams []string) (err error) {
		if err = report.add(&s, streams); err == nil && report.out.Len() >= 32<<10 {
			begun = true
			_, err = report.out.WriteTo(r.w)
		}
		return err
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler)
	} else if err != nil {
		return nil, err
	} else if report.withAccount {
		report.out.WriteString("]}],")
	}
	sum := report.totals
	fmt.Fprintf(&report.out, `"streams":%d,"consumers":%d,"messages":%d,"bytes":%d}`+"\n", report.streams, sum.Consumers, sum.Messages, sum.Bytes)
	_, _ = report.out.WriteTo(r.w) // the client has gone
	return nil, nil
}

// add counts and encodes those of the streams that the user may describe.
func (report *jszReport) add(s *walker, streams []string) error {
	rows := make([]jszStream, 0, len(streams))
	err := s.walk(streams, func(tx *broker.Tx, stream string, info core.StreamInfo) {
		row := jszStream{Name: stream, State: jszState{info.Len, info.Bytes, info.FirstOrdinal, info.NextOrdinal - 1, info.Groups}}
		if info.Len == 0 && row.State.LastSeq > 0 {
			row.State.FirstSeq = info.NextOrdinal
		} else if info.Len == 0 {
			row.State.FirstSeq = 0
		}
		if report.withConfig {
			row.Config = &jszConfig{tx.Subjects(stream)}
		}
		rows = append(rows, row)
	}, func(tx *broker.Tx, stream, group string) error {
		if !report.withConsumers {
			return nil
		}
		g, err := tx.Group(stream, group)
		if err == nil {
			// No worker will get an entry that has left the stream or been given up, so it must not keep one running.
			c := jszConsumer{Stream: stream, Name: group, Pending: g.Lag, AckPending: max(g.Pending-g.Removed-g.GivenUp, 0)}
			c.Cluster.Leader = report.leader
			row := &rows[len(rows)-1]
			row.Consumers = append(row.Consumers, c)
		}
		return err
	})
	encoder, sum := json.NewEncoder(&report.out), &report.totals
	encoder.SetEscapeHTML(false)
	for i := range rows {
		if report.withStreams {
			if report.streams > 0 {
				report.out.WriteString(",")
			}
			err = cmp.Or(err, encoder.Encode(&rows[i]))
		}
		state := rows[i].State
		report.streams++
		sum.Consumers, sum.Messages, sum.Bytes = sum.Consumers+state.Consumers, sum.Messages+state.Messages, sum.Bytes+state.Bytes
	}
	return err
}
