package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// BuildWeir compiles weir into dir, with the race detector if the tests have it,
// and returns its path.
func BuildWeir(dir string) (string, error) {
	path := filepath.Join(dir, "weir")
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
		// A race must fail the test even if the process is later killed.
		if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"); err != nil {
			return "", err
		}
	}
	if output, err := exec.Command("go", append(args, "github.com/weirmq/weir/cmd/weir")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}
