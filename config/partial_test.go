package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/config"
)

func TestLoadDataDirChecksNoOtherValue(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "broker.yaml")
	manyUnset := "users:\n" + strings.Repeat("- password_hash: ${UNSET}\n", 30)
	for text, want := range map[string]string{
		"":                                 filepath.Join(dir, "data"),
		"memory: lots\ndata_dir: 0123":     filepath.Join(dir, "0123"),
		"<<: {data_dir: ${UNSET:-merged}}": filepath.Join(dir, "merged"),
		manyUnset + "data_dir: here":       filepath.Join(dir, "here"),
		manyUnset + "data_dir: ${UNSET}":   `broker.yaml:32: data_dir: the environment variable "UNSET" is not set`,
		"data_dir: a\ndata_dir: b":         "duplicate key",
		"data_dir: ''":                     "data_dir: expected",
		"data_dir:":                        "data_dir: expected",
		"[data_dir]":                       "expected keys and values",
		"${UNSET}":                         "is not set",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := config.LoadDataDir(file)
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %q and %v, want %s", text, got, err, want)
		}
	}
}
