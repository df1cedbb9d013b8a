package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
)

const (
	tarBlock = 512
	// maxTextSize bounds the members that are not files of the directory.
	maxTextSize = 4 << 10
)

var (
	// ErrIncomplete is matched by the error for an archive that ends too soon.
	ErrIncomplete = errors.New("the backup is cut off")
	// ErrAltered is matched by the error for one that is not as it was written.
	ErrAltered = errors.New("the backup has been altered or damaged")
	errForeign = errors.New("this is not an archive from `weir backup`; if it is compressed, decompress it first")

	fileName = regexp.MustCompile(`^(LOGSTATE|MANIFEST(\.twin)?|(log|blocks)/\d{20}|state/\d{20}(\.twin)?)$`)
)

// Check reads r to its end, and returns nil if it is a whole archive, as it was
// written. It calls expect, if that is not nil, with about how long it will be.
func Check(r io.Reader, expect func(size int64)) error {
	return Read(r, expect, func(string, io.Reader) error { return nil })
}

// Read checks the archive as Check does, and calls visit with each file. The checksum comes
// last, so the contents are unverified until Read returns nil. Each name is one that a data
// directory can have.
func Read(r io.Reader, expect func(int64), visit func(name string, contents io.Reader) error) (err error) {
	defer func() {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = ErrIncomplete
		} else if errors.Is(err, tar.ErrHeader) {
			err = fmt.Errorf("%w: a member's header is unreadable", ErrAltered)
		}
	}()
	in, sum := bufio.NewReaderSize(r, bufferSize), sha256.New()
	if start, err := in.Peek(len(labelName) + 1); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if !bytes.HasPrefix([]byte(labelName+"\x00"), start) {
		return errForeign
	}
	members := tar.NewReader(io.TeeReader(in, sum))
	if err := readLabel(members, expect); err != nil {
		return err
	}
	for {
		h, err := members.Next()
		if err != nil {
			return err
		}
		delete(h.PAXRecords, "size")
		switch {
		case h.Typeflag != tar.TypeReg || len(h.PAXRecords) > 0:
			return fmt.Errorf("%w: %.100q is not a plain file", ErrAltered, h.Name)
		case h.Name == sumName:
			return readEnd(members, in, sum.Sum(nil))
		case h.Name == failureName:
			reason, _ := io.ReadAll(io.LimitReader(members, maxTextSize)) // a part is better than none
			return fmt.Errorf("the broker could not finish the backup: %q", bytes.TrimSpace(reason))
		case !fileName.MatchString(h.Name):
			return fmt.Errorf("%w: %.100q is not a file of a data directory", ErrAltered, h.Name)
		}
		if err := visit(h.Name, members); err != nil {
			return err
		}
	}
}

func readLabel(members *tar.Reader, expect func(int64)) error {
	if _, err := members.Next(); err != nil {
		return err
	}
	label, err := io.ReadAll(io.LimitReader(members, maxTextSize))
	if err != nil {
		return err
	}
	var found, size int64
	if _, err = fmt.Sscanf(string(label), labelFormat, &found, &size); found > version {
		return fmt.Errorf("the backup has format version %d and this Weir reads up to %d; use the newer Weir that wrote it", found, version)
	} else if err != nil {
		return fmt.Errorf("%w: its label is unreadable", ErrAltered)
	}
	if expect != nil {
		expect(size)
	}
	return nil
}

// readEnd reads the checksum from member, and from rest the zeros that end a tar file.
func readEnd(member io.Reader, rest *bufio.Reader, sum []byte) error {
	stated, err := io.ReadAll(io.LimitReader(member, maxTextSize))
	if err != nil {
		return err
	}
	if string(stated) != fmt.Sprintf("%x\n", sum) {
		return fmt.Errorf("%w: it fails its checksum", ErrAltered)
	}
	for zeros := 0; ; zeros++ {
		switch b, err := rest.ReadByte(); {
		case errors.Is(err, io.EOF) && zeros >= 3*tarBlock-sumSize:
			return nil
		case err != nil:
			return err
		case b != 0:
			return fmt.Errorf("%w: it goes on after its checksum", ErrAltered)
		}
	}
}
