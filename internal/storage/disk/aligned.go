package disk

import "unsafe"

// Alignment is the unit of a write that bypasses the page cache.
const Alignment = 4096

// AlignUp rounds size up to a multiple of Alignment.
func AlignUp(size int) int { return (size + Alignment - 1) &^ (Alignment - 1) }

// AlignedBuffer returns an empty slice at an aligned address, with a capacity
// of AlignUp(size).
func AlignedBuffer(size int) []byte {
	size = AlignUp(size)
	b := make([]byte, size+Alignment)
	start := (Alignment - misalignment(b)) % Alignment
	return b[start : start : start+size]
}

// Aligned reports whether a file from CreateDirect takes data at offset.
func Aligned(data []byte, offset int64) bool {
	return misalignment(data) == 0 && len(data)%Alignment == 0 && offset%Alignment == 0
}

func misalignment(b []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) % Alignment)
}
