package block

// A block is stored as its body, or compressed if that saves enough:
//
//	| codec: 1 byte | the body as one S2 block, or as one Zstandard frame |
//
// The block's record says which of the two it is, and has the size of the body.

import (
	"errors"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

type codec byte

// These numbers are stored, except for noCodec.
const (
	noCodec   codec = 0
	s2Codec   codec = 1
	zstdCodec codec = 2
)

const (
	// minCompressed is the smallest body that is worth compressing.
	minCompressed = 512
	// smallEnough is the percentage of a body's size at which S2's result is accepted without
	// trying Zstandard, which shrinks text further but is three to four times slower.
	smallEnough = 32
	// trialEvery is how many blocks in a row may follow the outcome of one trial of the codecs.
	trialEvery = 32
	// sampleSize is how much of a body is tried first while bodies do not shrink.
	sampleSize = 2 << 10
	// hugeBody is the size beyond which a sample always comes first, because a trial takes as much memory as the body.
	hugeBody = 16 << 20
)

// saves reports whether a size is sufficiently below another to pay for the decompression.
func saves(size, other int) bool { return size <= other-other/8 }

// compressor chooses a codec for each block of a file. Neighbouring blocks are mostly of one
// stream, so it reuses its last choice for as long as the results agree with it.
type compressor struct {
	choice        codec
	uses          int // how many more blocks may use choice
	percent       int // the size that choice reached in the trial
	zstd          *zstd.Encoder
	output, spare []byte
}

// compress returns what to store for a body: either the body itself, or fewer bytes that are
// valid until the next call.
func (c *compressor) compress(body []byte) []byte {
	if len(body) < minCompressed {
		return body
	}
	if c.uses--; c.uses >= 0 && c.choice != noCodec {
		c.output = c.encode(c.choice, c.output, body)
		if got := percent(c.output, body); saves(len(c.output), len(body)) && (got <= smallEnough || c.percent > smallEnough && got <= c.percent+5) {
			return c.output
		}
	} else if c.uses >= 0 && len(body) > 2*sampleSize || len(body) > hugeBody {
		if c.output = c.encode(s2Codec, c.output, body[len(body)/2:][:sampleSize]); !saves(len(c.output), sampleSize) {
			return body
		}
	}
	return c.trial(body)
}

// trial compresses a body with the fastest codec that is good enough, and makes that the choice.
func (c *compressor) trial(body []byte) []byte {
	c.choice, c.uses, c.output = s2Codec, trialEvery, c.encode(s2Codec, c.output, body)
	if !saves(len(c.output), len(body)) {
		c.choice = noCodec
		return body
	}
	if percent(c.output, body) > smallEnough {
		if c.spare = c.encode(zstdCodec, c.spare, body); saves(len(c.spare), len(c.output)) {
			c.choice, c.output, c.spare = zstdCodec, c.spare, c.output
		}
	}
	c.percent = percent(c.output, body)
	return c.output
}

// percent returns the size of stored as a percentage of the body's, rounded up.
func percent(stored, body []byte) int {
	return int((100*int64(len(stored))-1)/int64(len(body))) + 1
}

// encode compresses body, reusing the memory of buffer.
func (c *compressor) encode(with codec, buffer, body []byte) []byte {
	if size := 1 + s2.MaxEncodedLen(len(body)); cap(buffer) < size {
		buffer = make([]byte, 0, max(size, min(2*cap(buffer), hugeBody))) // slices.Grow would touch the memory that stays unused
	}
	buffer = append(buffer[:0], byte(with))
	if with == s2Codec {
		return buffer[:1+len(s2.Encode(buffer[1:cap(buffer)], body))]
	}
	if c.zstd == nil {
		// It fails only for an invalid option. The frame around a block has a checksum already.
		c.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10))
	}
	return c.zstd.EncodeAll(body, buffer)
}

// zstdDecoder is safe for concurrent use, and never outgrows the buffer that it is given.
var zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))

// decompress returns the body of a compressed block. It fails unless the body has exactly that size.
func decompress(stored []byte, size int) ([]byte, error) {
	return decompressInto(make([]byte, size), stored)
}

// decompressInto is decompress into a buffer whose length and capacity are the size.
func decompressInto(buffer, stored []byte) (body []byte, err error) {
	size := len(buffer)
	switch {
	case len(stored) == 0:
	case codec(stored[0]) == zstdCodec:
		body, err = zstdDecoder.DecodeAll(stored[1:], buffer[:0])
	case codec(stored[0]) == s2Codec:
		if n, _ := s2.DecodedLen(stored[1:]); n == size {
			body, err = s2.Decode(buffer, stored[1:])
		}
	}
	if err != nil || len(body) != size {
		return nil, errors.New("it does not decompress to its recorded size")
	}
	return body, nil
}
