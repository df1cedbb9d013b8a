package main

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/broker/adaptertest"
)

// The adapter has no code about rights.
func TestRights(t *testing.T) {
	b := adaptertest.Start(t, `
adapters: [{type: lines, listen: "127.0.0.1:0"}]
streams: {jobs: {groups: {workers: }}}
users: [{name: producer, password: a long password, streams: {write: [jobs]}}]`, linesType)
	r := dial(t, b)
	defer r.Close()
	for _, step := range [][2]string{
		{`ADD jobs "x"`, "ERR log in first"},
		{"LOGIN producer a long password", ""},
		{`ADD jobs "x"`, ""},
		{`ADD other "x"`, `ERR user "producer" may not write stream "other"`},
		{"JOIN jobs workers", `ERR user "producer" may not consume stream "jobs"`},
	} {
		var got string
		if err := r.ask(t.Context(), step[0]); err != nil {
			got = strings.TrimSpace(err.Error())
		}
		if got != step[1] {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
}
