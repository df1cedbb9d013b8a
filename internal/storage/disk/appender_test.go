package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The appender predicts rolls by counting bytes. This holds it to the library,
// at each side of the segment size and across reopening it.
func TestAppenderReportsExactlyTheLibrarysRolls(t *testing.T) {
	const segmentSize = 200
	dir := t.TempDir()
	path := func(first uint64) string { return filepath.Join(dir, fmt.Sprintf("%020d", first)) }
	if err := Touch(OS{}, path(1)); err != nil {
		t.Fatal(err)
	}
	opened, err := OS{}.OpenAppender(Tail{Dir: dir, First: 1, SegmentSize: segmentSize})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	a := opened.(*appender)
	a.rolls = reopenEvery - 2
	library := a.log

	for i, size := range []int{197, 0, 198, 199, 127, 70, 128, 69, 1000, 1} {
		index := uint64(i + 1)
		rolled, err := a.Append(index, make([]byte, size))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(path(index + 1)); rolled != (err == nil) {
			t.Fatalf("entry %d: rolled is %t, but looking for the next segment gives %v", index, rolled, err)
		}
	}
	if a.log == library {
		t.Error("the library was never reopened")
	}
}
