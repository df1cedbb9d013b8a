package segment

import (
	"fmt"
	"path/filepath"
	"strconv"
)

const nameLength = 20

// Path returns the file in dir of the segment whose first index is first.
func Path(dir string, first uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%0*d", nameLength, first))
}

// ParseName splits a file name into the index that it starts with and the rest,
// which is empty for a segment. It takes the names that the log library takes.
func ParseName(name string) (first uint64, suffix string, ok bool) {
	if len(name) < nameLength {
		return 0, "", false
	}
	first, err := strconv.ParseUint(name[:nameLength], 10, 64)
	return first, name[nameLength:], err == nil && first != 0
}
