package protocol

import (
	"bytes"
	"math"
	"strconv"
)

// Double writes a number that is not NaN. In RESP2 it is a bulk string.
func (w *Writer) Double(f float64) *Writer {
	var buffer [32]byte
	return w.DoubleFrom(AppendDouble(buffer[:0], f))
}

// DoubleFrom is Double for a number that is text already.
func (w *Writer) DoubleFrom(text []byte) *Writer {
	if !w.V3 {
		return w.Bytes(text)
	}
	w.Buf = append(append(append(w.Buf, ','), text...), '\r', '\n')
	return w
}

// DoubleText writes a number as a bulk string.
func (w *Writer) DoubleText(f float64) *Writer {
	var buffer [32]byte
	return w.Bytes(AppendDouble(buffer[:0], f))
}

// AppendDouble appends the shortest text that reads as f, with an exponent where Redis uses one.
func AppendDouble(dst []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f != 0 && f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return strconv.AppendInt(dst, int64(f), 10)
	}
	var buffer [32]byte
	mantissa, exponentText, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(exponentText)) // AppendFloat wrote it
	// zeros is the power of ten of the last digit.
	if zeros := exponent - max(len(mantissa)-2, 0); zeros >= 0 && zeros <= 7 || zeros < 0 && (zeros > -7 || max(exponent, -exponent) < 4) {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	} else if f < 0 {
		dst = append(dst, '-')
	}
	return strconv.AppendInt(append(append(dst, mantissa...), 'e', exponentText[0]), int64(max(exponent, -exponent)), 10)
}
