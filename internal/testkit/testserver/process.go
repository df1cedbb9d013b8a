// Package testserver starts the real programs that tests run against, on loopback and
// in a temporary folder, and stops them when the test ends. It is for tests, and may import any package.
package testserver

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is how long a test waits for something that should happen at once.
const patience = 60 * time.Second

// Missing skips the test for want of something, and fails it when CI=true.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing; docs/development.md says how to install it", what)
}

// SkipIfShort leaves a test out of `go test -short`, which starts no other programs and runs nothing slow.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("left out by -short")
	}
}

// Program returns the path of a program on PATH, or calls Missing.
func Program(t testing.TB, name string) string {
	t.Helper()
	SkipIfShort(t)
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Python returns a Python that can import the module, or calls Missing.
func Python(t testing.TB, module string) string {
	t.Helper()
	SkipIfShort(t)
	// A distribution's package is for its own Python, which may not be the first on PATH.
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import "+module).Run() == nil {
			return python
		}
	}
	Missing(t, "the Python module "+module)
	return ""
}

// Eventually waits for a condition that nothing signals, such as another
// process's state, by asking again and again.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	poll, deadline := time.NewTicker(2*time.Millisecond), time.After(patience)
	defer poll.Stop()
	for !condition() {
		select {
		case <-poll.C:
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Process is a running program.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output output
	exited chan struct{}
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

// Start runs a program in dir. Its output is logged if the test fails.
func Start(t testing.TB, dir, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait reports the status
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			text := p.Output()
			t.Logf("%s printed:\n%s", program, text[max(len(text)-4000, 0):])
		}
	})
	return p
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns all that the program has printed, on either stream.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

// AwaitOutput waits until the program has printed text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Eventually(p.t, p.cmd.Path+" to print "+text, func() bool {
		exited := p.Exited()
		found := strings.Contains(p.Output(), text)
		if exited && !found {
			p.t.Fatalf("%s exited before it printed %q", p.cmd.Path, text)
		}
		return found
	})
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the program's exit code, which is -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.cmd.Path+" to exit", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the program at once.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}
