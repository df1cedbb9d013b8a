package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// moduleRoot is the folder with go.mod. It is found before any test can change the working directory.
var moduleRoot = func() string {
	dir, _ := os.Getwd() // without it, whatever needs the folder fails and says why
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Weir returns the path of the binary, which has the race detector if the tests do. All packages
// share the one in the folder .tools, and it is linked again only when the source has changed.
func Weir(t testing.TB) string {
	t.Helper()
	SkipIfShort(t)
	path, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var built = sync.OnceValues(func() (string, error) {
	dir, args := filepath.Join(moduleRoot, ".tools", "plain"), []string{"build", "-C", moduleRoot}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, args = filepath.Join(moduleRoot, ".tools", "race"), append(args, "-race")
		// A race must fail the test even if the process is later killed.
		if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock, path := flock.New(filepath.Join(dir, "lock")), filepath.Join(dir, "weir")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if output, err := exec.Command("go", append(args, "-o", path, "./cmd/weir")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})
