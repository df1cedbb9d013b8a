// Package cli tests the operator's commands from outside, against a running binary.
package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const listeners = "adapters: [{type: resp, listen: \"127.0.0.1:0\"}, {type: admin, listen: \"127.0.0.1:0\"}]\n"

// shell is a folder and an environment to run commands in.
type shell struct {
	*testing.T
	dir string
	env []string
}

func newShell(t *testing.T) *shell { return &shell{T: t, dir: t.TempDir()} }

func (s *shell) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shell) binary() string { return testserver.Weir(s) }

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) write(name, text string) { s.ok(os.WriteFile(s.path(name), []byte(text), 0o600)) }

func (s *shell) read(name string) string {
	data, err := os.ReadFile(s.path(name))
	s.ok(err)
	return string(data)
}

// with returns the same shell with more variables.
func (s shell) with(env ...string) *shell {
	s.env = slices.Concat(s.env, env)
	return &s
}

func (s *shell) command(args ...string) *exec.Cmd {
	program := s.binary()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"GORACE=" + os.Getenv("GORACE")}, s.env...)
	return cmd
}

// result is what a command printed, and its exit code.
type result struct {
	*testing.T
	out, err string
	code     int
}

func (s *shell) run(args ...string) result { return s.pipe("", args...) }

func (s *shell) pipe(input string, args ...string) result {
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(input)
	return s.start(cmd)()
}

// start returns a function that waits for the command.
func (s *shell) start(cmd *exec.Cmd) func() result {
	var out, errs bytes.Buffer
	if cmd.Stderr = &errs; cmd.Stdout == nil {
		cmd.Stdout = &out
	}
	s.ok(cmd.Start())
	return func() result {
		if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
			s.ok(err)
		}
		return result{s.T, out.String(), errs.String(), cmd.ProcessState.ExitCode()}
	}
}

// pipeFrom starts a command whose output the caller reads.
func (s *shell) pipeFrom(cmd *exec.Cmd) (io.ReadCloser, func() result) {
	r, w, err := os.Pipe()
	s.ok(err)
	defer w.Close()
	s.Cleanup(func() { r.Close() })
	cmd.Stdout = w
	return r, s.start(cmd)
}

// prints expects success, and an output that the whole pattern matches. In it, a
// space stands for any number of them.
func (r result) prints(pattern string) string {
	r.Helper()
	if r.code != 0 || !regexp.MustCompile(`^(?s)`+strings.ReplaceAll(pattern, " ", " +")+`\n?$`).MatchString(r.out) {
		r.Fatalf("exit code %d with\n%.2000s%s\nwant\n%s", r.code, r.out, r.err, pattern)
	}
	return r.out
}

func (r result) fails(parts ...string) {
	r.Helper()
	for _, part := range parts {
		if r.code != 1 || !strings.Contains(r.err, part) {
			r.Fatalf("exit code %d with\n%.2000s%s\nwant a failure with %q", r.code, r.out, r.err, part)
		}
	}
}

// weir is a running `weir serve`, and a shell in its folder whose commands go to it.
type weir struct {
	*shell
	server *testserver.Process
}

func startWeir(t *testing.T, yaml string, flags ...string) *weir {
	w := &weir{shell: newShell(t)}
	w.write("broker.yaml", yaml)
	w.serve(flags...)
	return w
}

func (w *weir) serve(flags ...string) {
	w.server = testserver.Start(w.T, w.dir, w.binary(), append([]string{"serve"}, flags...)...)
	w.server.AwaitOutput("weir is ready")
	w.env = []string{"WEIR_URL=http://" + w.addr("admin")}
}

func (w *weir) addr(adapter string) string {
	w.Helper()
	match := regexp.MustCompile(`(?m)^` + adapter + ` +listening on (\S+)$`).FindStringSubmatch(w.server.Output())
	if match == nil {
		w.Fatalf("no %s adapter is listening", adapter)
	}
	return match[1]
}

func (w *weir) dial() *resptest.Conn { return resptest.Dial(w.T, w.addr("resp")) }

// numbered returns n JSON lines, whose field n counts from 1.
func numbered(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", i+1)
	}
	return lines.String()
}
