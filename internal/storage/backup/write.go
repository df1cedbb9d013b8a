// Package backup writes and reads the archive of a data directory.
//
// An archive is a tar file of regular files:
//
//	WEIR-BACKUP   "weir backup 2\n", then "about N bytes\n"
//	...           the files of a data directory that was stopped cleanly
//	SHA256        the SHA-256 of every byte before this member's contents, in hex, and a newline
//
// An archive that could not be finished may end with the member FAILED, which says why.
//
// Of Weir's packages, it may import only those in internal/storage.
package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"time"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	version = checkpoint.FormatVersion

	labelName   = "WEIR-BACKUP"
	labelFormat = "weir backup %d\nabout %d bytes\n"
	sumName     = "SHA256"
	failureName = "FAILED"

	bufferSize = 64 << 10
)

// Write writes the archive of s. Once ctx has ended, it begins no write to w.
func Write(ctx context.Context, w io.Writer, s checkpoint.Snapshot) error {
	out := &trackedWriter{ctx: ctx, w: w}
	buffer, sum := bufio.NewWriterSize(out, bufferSize), sha256.New()
	a := &archive{tar: tar.NewWriter(io.MultiWriter(buffer, sum)), began: time.Now().Truncate(time.Second)}
	err := checkpoint.PutFile(a.put).Bytes(labelName, fmt.Appendf(nil, labelFormat, version, s.Size()))
	if err == nil {
		err = s.Copy(a.put)
	}
	if err == nil {
		err = a.put(sumName, sumSize, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "%x\n", sum.Sum(nil))
			return err
		})
	}
	if err == nil {
		err = a.tar.Close()
	} else {
		a.fail(err)
	}
	if flushErr := buffer.Flush(); err == nil {
		return flushErr
	}
	// Report a cancellation or a failure of w first. Once a copy is cut off, its files may be
	// deleted, and err may then report damage that is not real.
	return cmp.Or(context.Cause(ctx), out.err, err)
}

const sumSize = 2*sha256.Size + 1

// trackedWriter remembers a failure of w, to tell it from one of the disk.
type trackedWriter struct {
	ctx context.Context
	w   io.Writer
	err error
}

func (s *trackedWriter) Write(p []byte) (n int, _ error) {
	if s.err = cmp.Or(s.err, context.Cause(s.ctx)); s.err == nil {
		n, s.err = s.w.Write(p)
	}
	return n, s.err
}

type archive struct {
	tar   *tar.Writer
	began time.Time
	left  int64 // of the member that is being written
}

func (a *archive) Write(p []byte) (int, error) {
	n, err := a.tar.Write(p)
	a.left -= int64(n)
	return n, err
}

func (a *archive) put(name string, size int64, write func(io.Writer) error) error {
	if err := a.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: a.began}); err != nil {
		return err
	}
	a.left = size
	return write(a)
}

// fail tells the reader why the archive ends here, if it is still listening.
func (a *archive) fail(reason error) {
	for zeros := make([]byte, bufferSize); a.left > 0; {
		if _, err := a.Write(zeros[:min(a.left, bufferSize)]); err != nil {
			return
		}
	}
	// The padding pushes the reason through the buffers of a connection that is about to be cut.
	_ = checkpoint.PutFile(a.put).Bytes(failureName, fmt.Appendf(nil, "%-*s", maxTextSize, reason))
}
