package weircmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/internal/fieldjson"
)

var pair = regexp.MustCompile(`(?s)^([\pL\pN_.:-]+)=(.*)$`)

func (p *program) publishCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "publish STREAM [JSON | FIELD=VALUE... | TEXT]", Short: "Add one entry, or one for each JSON object on standard input", Args: cobra.MinimumNArgs(1),
		Example: `  weir publish orders '{"sku":"A-7","qty":3}'   an argument that starts with { is an object of fields
  weir publish orders sku=A-7 qty=3             so are pairs
  weir publish orders 'hello there'             any other text goes in the field "data"
  weir publish orders 'data={"a":[1]}'          and so does this, whatever it looks like
  weir publish orders < orders.jsonl            objects of fields, one after another or in one array`,
	})
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		if len(args) == 1 || len(args) == 2 && args[1] == "-" {
			return r.publishLines(ctx, args[0])
		}
		fields, err := fieldsOf(args[1:])
		if err != nil {
			return err
		}
		id, err := r.client.Publish(ctx, args[0], fields)
		if err != nil {
			return err
		}
		return r.out.Line(map[string]any{"id": id}, id.String())
	})
}

// fieldsOf returns the names and values that the arguments stand for.
func fieldsOf(args []string) (fields [][]byte, err error) {
	const asText = "; to store it as text, put data= before it"
	if len(args) == 1 {
		switch text, match := args[0], pair.FindStringSubmatch(args[0]); {
		case strings.HasPrefix(strings.TrimSpace(text), "{"):
			if fields, err = fieldjson.Parse([]byte(text)); err != nil {
				err = fmt.Errorf("the argument is not a JSON object of fields: %w"+asText, err)
			}
			return fields, err
		case match == nil:
			return [][]byte{[]byte("data"), []byte(text)}, nil
		case strings.Trim(match[2], "=") == "" && match[1] != "data":
			return nil, errors.New("the argument could be a field with no value, or text such as base64; give a field as JSON" + asText)
		}
	}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		if !pair.MatchString(arg) {
			return nil, fmt.Errorf("expected FIELD=VALUE, got %.40q; put text with spaces in quotes, and unusual names in JSON", arg)
		}
		fields = append(fields, []byte(name), []byte(value))
	}
	return fields, nil
}

func (r *remote) publishLines(ctx context.Context, stream string) error {
	screen := r.ErrOrStderr()
	if terminal.Is(r.InOrStdin()) {
		r.note(`Type one JSON object a line, such as {"sku":"A-7"}, and Ctrl-D to finish.`)
		screen = io.Discard
	}
	progress := terminal.Counting(screen, "publishing")
	stored, err := r.client.PublishLines(ctx, stream, r.InOrStdin(), progress.Add)
	progress.Close()
	if err != nil {
		if r.json {
			_ = r.out.Line(stored, "") // the error matters more
		}
		return fmt.Errorf("%w\nEntries stored before that: %d. Nothing later was stored", err, stored.Count)
	}
	return r.out.Line(stored, fmt.Sprintf("Entries stored: %d.", stored.Count))
}
