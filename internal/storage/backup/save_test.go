package backup

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

type unsyncable struct{ *os.File }

func (unsyncable) Sync() error { return syscall.EIO }

func TestSendSyncsOnlyARegularFile(t *testing.T) {
	for path, want := range map[string]error{filepath.Join(t.TempDir(), "b.tar"): syscall.EIO, os.DevNull: nil} {
		f, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(Send(unsyncable{f}, func(io.Writer) error { return nil }), f.Close()); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", path, err, want)
		}
	}
}
