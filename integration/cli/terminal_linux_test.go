package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// converse runs cmd on a new pseudo-terminal, and returns all that it showed. The
// dialogue is a prompt to wait for, what to type then, and so on.
func (s *shell) converse(cmd *exec.Cmd, dialogue ...string) string {
	s.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.ok(err)
	defer screen.Close()
	s.ok(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	s.ok(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.ok(err)
	if cmd.Stdout, cmd.Stderr = terminal, terminal; cmd.Stdin == nil {
		cmd.Stdin = terminal
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	s.ok(cmd.Start())
	terminal.Close()

	var shown strings.Builder
	in := bufio.NewReader(screen)
	for ; len(dialogue) > 0; dialogue = dialogue[2:] {
		for !strings.HasSuffix(shown.String(), dialogue[0]) {
			if _, err := io.CopyN(&shown, in, 1); err != nil {
				s.Fatalf("no %q after %q", dialogue[0], shown.String())
			}
		}
		fmt.Fprint(screen, dialogue[1])
	}
	_, _ = io.Copy(&shown, in) // it ends with EIO when the command does
	_ = cmd.Wait()             // what it showed tells more
	if modes, err := unix.IoctlGetTermios(int(screen.Fd()), unix.TCGETS); err != nil || modes.Lflag&unix.ECHO == 0 {
		s.Fatalf("the echo was left off (%v)", err)
	}
	return shown.String()
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+"users: [{name: root, password: hunter2, admin: true}]")
	expect := func(shown string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(shown, part) || strings.Contains(shown, "hunter") {
				t.Errorf("got %q, want %q and no password", shown, part)
			}
		}
	}
	expect(w.converse(w.command("hash-password"), "Password: ", "hunter2\r", "Again: ", "hunter2\r"), "$2a$12$")
	expect(w.converse(w.command("hash-password"), "Password: ", "hunter2\rhunter3\r"), "differ")
	expect(w.converse(w.command("hash-password"), "Password: ", "hunter\x03"), "no password")

	publish := w.command("publish", "s", "--user", "root")
	publish.Stdin = strings.NewReader(numbered(3))
	expect(w.converse(publish, "Password for root: ", "hunter2\r"), "publishing", "\rEntries stored: 3.")
	root := w.with("WEIR_USER=root", "WEIR_PASSWORD=hunter2")
	expect(w.converse(root.command("backup", "-")), "not for a terminal")
	expect(w.converse(root.command("backup", "b.tar")), "backing up", "\rBacked up")
	expect(w.converse(root.command("restore", "b.tar", "new")), "restoring", "\rRestored")
	expect(w.converse(root.command("find", "s", "n=2")), "searching", " n=2\r\n", "Found 1 entry among 3 scanned.")
	expect(w.converse(root.command("stream", "purge", "s"), "[y/N] ", "\r"), "removes 3 entries", "nothing was changed")
	expect(w.converse(root.command("stream", "purge", "s"), "[y/N] ", "y\x03"), "nothing was changed")
	expect(w.converse(w.command("stream", "purge", "s", "--user", "root"), "Password for root: ", "hunter2\r", "[y/N] ", "y\r"), "Removed 3 entries")
}
