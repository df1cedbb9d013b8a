package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Is reports whether a reader or a writer is a terminal.
func Is(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// AskSecret shows prompt, and reads a line from the terminal keyboard with no
// echo. The echo is back when it returns, even if ctx has cut it short.
func AskSecret(ctx context.Context, keyboard *os.File, screen io.Writer, prompt string) (string, error) {
	fd := int(keyboard.Fd())
	before, err := term.MakeRaw(fd) // ahead of the prompt, so that nothing typed after it shows
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, before) //nolint:errcheck // it fails only if the terminal is gone
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{Interruptible(ctx, oneByte{keyboard}), screen}, "")
	secret, err := editor.ReadPassword(prompt)
	if err != nil {
		fmt.Fprint(screen, "\r\n")
	}
	if errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D
		err = errors.New("no password was given")
	}
	return secret, err
}

// Confirm shows a question and reads one line. It reports whether that is y or yes. The end of the input is a no.
func Confirm(ctx context.Context, keyboard io.Reader, screen io.Writer, question string) bool {
	const maxAnswerSize = 100
	fmt.Fprint(screen, question, " [y/N] ")
	line, err := bufio.NewReader(io.LimitReader(Interruptible(ctx, oneByte{keyboard}), maxAnswerSize)).ReadString('\n')
	if err != nil || !Is(keyboard) { // no line end was echoed
		fmt.Fprintln(screen)
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return ctx.Err() == nil && (answer == "y" || answer == "yes")
}

// oneByte reads one byte at a time, so that input after the line is left for the next prompt.
type oneByte struct{ io.Reader }

func (r oneByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

// Interruptible returns a reader of r that fails once ctx ends, even if r is a
// pipe or a keyboard with nothing to say. One Read of r may outlive it.
func Interruptible(ctx context.Context, r io.Reader) io.Reader { return &interruptible{ctx: ctx, r: r} }

type interruptible struct {
	ctx context.Context
	r   io.Reader
	buf []byte
}

func (r *interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	if len(r.buf) < len(p) {
		r.buf = make([]byte, len(p))
	}
	var n int
	buf, done := r.buf[:len(p)], make(chan error, 1)
	go func() {
		var err error
		n, err = r.r.Read(buf)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buf[:n]), err
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}
