package packet

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// Bodies are made of these fields:
//
//	u8, u16, u32   big-endian
//	varint         1 to 4 bytes of | more: 1b | value: 7b |, low bits first
//	binary         | length: u16 | bytes |
//	text           binary that is UTF-8 without U+0000

const maxVarintWidth = 4

func checkCharacters(text []byte) error {
	if !utf8.Valid(text) {
		return malformed("a string is not valid UTF-8")
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return malformed("a string contains U+0000")
	}
	return nil
}

// decodeVarint returns a width of 0 with an error, or if buf ends too soon.
func decodeVarint(buf []byte) (value, width int, err error) {
	for i, b := range buf {
		value |= int(b&0x7F) << (7 * i)
		if b < 0x80 {
			return value, i + 1, nil
		}
		if i+1 == maxVarintWidth {
			return 0, 0, malformed("a variable byte integer is longer than four bytes")
		}
	}
	return 0, 0, nil
}

func varintSize(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

func appendVarint(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendUint16(dst []byte, n uint16) []byte { return binary.BigEndian.AppendUint16(dst, n) }

func appendUint32(dst []byte, n uint32) []byte { return binary.BigEndian.AppendUint32(dst, n) }

func prefixedSize[T string | []byte](value T) int { return 2 + len(value) }

// appendPrefixed adds a text or binary field.
func appendPrefixed[T string | []byte](dst []byte, value T) []byte {
	return append(appendUint16(dst, uint16(len(value))), value...)
}
