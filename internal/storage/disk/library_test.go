package disk

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestSegmentsShareOneBufferAndKeepTheirBytes(t *testing.T) {
	dir := t.TempDir()
	path := func(first int) string { return filepath.Join(dir, fmt.Sprintf("%020d", first)) }
	if err := Touch(OS{}, path(1)); err != nil {
		t.Fatal(err)
	}
	opened, err := OS{}.OpenAppender(Tail{Dir: dir, First: 1, SegmentSize: 200})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	buffers := map[*byte]bool{}
	for index := 1; index <= 10; index++ {
		if _, err := opened.Append(uint64(index), bytes.Repeat([]byte{byte(index)}, 100)); err != nil {
			t.Fatal(err)
		}
		if got, want := (*opened.(*appender).file).Name(), path(index/2*2+1); got != want {
			t.Fatalf("after entry %d, Sync would be of %s and not of %s", index, got, want)
		}
		if index > 2 {
			buffers[&(*tailBuffer(opened.(*appender).log))[:1][0]] = true
		}
	}
	if len(buffers) != 1 {
		t.Errorf("%d buffers were used", len(buffers))
	}
	for first := 1; first < 10; first += 2 {
		data, _ := os.ReadFile(path(first))
		if bytes.Count(data, []byte{byte(first)}) != 100 || bytes.Count(data, []byte{byte(first + 1)}) != 100 || len(data) != 202 {
			t.Errorf("segment %d holds %v", first, data)
		}
	}
}
