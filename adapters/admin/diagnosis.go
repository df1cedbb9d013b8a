package admin

import (
	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

type findingView struct {
	Severity string `json:"severity"`
	Kind     string `json:"kind"`
	Code     string `json:"code"`
	Stream   name   `json:"stream,omitzero"`
	Group    name   `json:"group,omitzero"`
	Name     name   `json:"name,omitzero"`
	Members  []name `json:"members,omitempty"`
	Count    int64  `json:"count,omitzero"`
	ETAMs    int64  `json:"eta_ms,omitzero"`
	AtMs     int64  `json:"at_ms,omitzero"`
	Title    string `json:"title"`
	Cause    string `json:"cause"`
	Next     string `json:"next"`
	Command  string `json:"command,omitzero"`
}

func (r *request) diagnose() (any, error) {
	r.stream, r.group = r.text("stream"), r.text("group") // an error names them
	opts := broker.DiagnoseOptions{Stream: r.stream, Group: r.group, Limit: r.count("limit", defaultCount)}
	if r.invalid != nil {
		return nil, r.invalid
	}
	if r.service != nil {
		for _, state := range r.service.bridges.States() {
			opts.Bridges = append(opts.Bridges, bridgeFacts(state))
		}
	}
	d, err := r.b.Diagnose(r.ctx, opts)
	views := make([]findingView, len(d.Findings))
	for i, f := range d.Findings {
		views[i] = findingView{
			f.Severity.String(), f.Kind, f.Code, name(f.Stream), name(f.Group), name(f.Name), names(f.Members),
			f.Count, f.ETA, f.At, f.Title, f.Cause, f.Next, f.Command,
		}
	}
	return object{"findings": views, "omitted": d.Omitted, "streams": d.Streams, "groups": d.Groups}, err
}

func bridgeFacts(s bridge.State) broker.BridgeFacts {
	facts := broker.BridgeFacts{Name: s.Name, Remote: s.Remote, Connected: s.Connected, Since: s.Since.UnixMilli(), LastError: s.LastError}
	for _, route := range s.Routes {
		if facts.Missed += route.Dropped + route.Lost; route.Group != "" {
			facts.Groups = append(facts.Groups, [2]string{route.Stream, route.Group})
		}
	}
	return facts
}

type sampleView struct {
	At       int64 `json:"at_ms"`
	Appended int64 `json:"appended"`
	Settled  int64 `json:"settled"`
	Lag      int64 `json:"lag"`
	Pending  int64 `json:"pending"`
}

func (r *request) history() (any, error) {
	r.stream, r.group = r.text("stream"), r.text("group")
	samples, err := r.b.History(r.stream, r.group)
	views := make([]sampleView, len(samples))
	for i, s := range samples {
		views[i] = sampleView(s)
	}
	return object{"samples": views}, err
}
