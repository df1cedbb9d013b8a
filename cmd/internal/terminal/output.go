package terminal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"text/tabwriter"
)

// ErrUnread means that whoever was reading the output has closed the pipe.
var ErrUnread = errors.New("nobody is reading the output")

// Output prints records, for people or as JSON Lines. It buffers them until
// Flush. After one failure, every call fails.
type Output struct {
	w      *bufio.Writer
	json   bool
	header []string // of a table with no row yet
	table  *tabwriter.Writer
}

// NewOutput returns an Output to w.
func NewOutput(w io.Writer, asJSON bool) *Output { return &Output{w: bufio.NewWriter(w), json: asJSON} }

// Table names the columns of the rows that follow. A table with no rows is not shown.
func (o *Output) Table(header ...string) {
	if o.table != nil {
		_ = o.table.Flush() // o.w remembers a failure
		_ = o.w.WriteByte('\n')
	}
	o.header, o.table = header, nil
}

// Row prints record, or else the cells, which must be safe to show.
func (o *Output) Row(record json.RawMessage, cells ...any) error {
	if o.json {
		return o.Line(record, "")
	}
	if o.table == nil {
		o.table = tabwriter.NewWriter(o.w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(o.table, strings.Join(o.header, "\t"))
	}
	format := strings.TrimSuffix(strings.Repeat("%v\t", len(cells)), "\t") + "\n"
	_, err := fmt.Fprintf(o.table, format, cells...)
	return classify(err)
}

// Line prints record as JSON, or else text, which must be safe to show.
func (o *Output) Line(record any, text string) error {
	if o.json {
		var compact bytes.Buffer
		encoder := json.NewEncoder(&compact)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(record); err != nil {
			return err
		}
		text = JSON(strings.TrimSuffix(compact.String(), "\n"))
	}
	_, err := o.w.WriteString(text + "\n")
	return classify(err)
}

// Flush writes all that has been printed.
func (o *Output) Flush() error {
	if o.table != nil {
		_ = o.table.Flush() // o.w remembers a failure
	}
	return classify(o.w.Flush())
}

func classify(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return ErrUnread
	}
	return err
}
