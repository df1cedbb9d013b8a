package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestReloadIsForTheBrokersUserAndRoot(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can run programs as other users")
	}
	const owner, other = 61001, 61002
	s := newShell(t)
	s.ok(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.ok(os.Chmod(s.dir, 0o777))
	program, err := os.ReadFile(s.binary())
	s.ok(err)
	syscall.ForkLock.RLock() // a child of another test would hold the file open, and it could not be run
	err = os.WriteFile(s.path("weir"), program, 0o755)
	syscall.ForkLock.RUnlock()
	s.ok(err)
	s.ok(os.WriteFile(s.path("broker.yaml"), []byte(respOnly), 0o644))
	as := func(user uint32, command string) *exec.Cmd {
		cmd := s.command(command)
		cmd.Path, cmd.SysProcAttr = s.path("weir"), &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: owner}}
		return cmd
	}
	serve := as(owner, "serve")
	wait := s.start(serve)
	testserver.Eventually(t, "the broker to start", func() bool { return len(s.glob("data/LOCK")) > 0 })

	s.start(as(other, "reload"))().fails("nothing was reloaded", "Another user")
	for _, user := range []uint32{owner, 0} {
		s.start(as(user, "reload"))().prints(fmt.Sprintf("Process %d has reloaded .*", serve.Process.Pid))
	}
	s.ok(serve.Process.Signal(syscall.SIGTERM))
	if log := wait().err; strings.Count(log, "reloaded the configuration") != 2 {
		t.Fatal("want two reloads in", log)
	}
}
