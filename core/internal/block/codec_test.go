package block

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

// bodyOf returns about 32 KiB of records. Each is some fixed text and a number of random hex digits.
func bodyOf(random *rand.Rand, digits int) (body []byte) {
	for len(body) < targetSize {
		body = append(body, `{"type":"order.created","currency":"EUR","channel":"web","version":3,"id":"`...)
		for range digits {
			body = fmt.Appendf(body, "%x", random.IntN(16))
		}
	}
	return body
}

func TestEachBlockGetsTheFastestCodecThatIsGoodEnough(t *testing.T) {
	random, noise := rand.New(rand.NewPCG(1, 0)), make([]byte, targetSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var c compressor
	for i, step := range []struct {
		body []byte
		want codec
	}{
		{noise, noCodec}, {noise, noCodec}, {bodyOf(random, 4), s2Codec}, {bodyOf(random, 4), s2Codec},
		{bodyOf(random, 48), zstdCodec}, {bodyOf(random, 48), zstdCodec}, {noise, noCodec}, {bodyOf(random, 48), zstdCodec},
		{make([]byte, minCompressed-1), noCodec},
	} {
		stored := c.compress(step.body)
		if step.want == noCodec {
			if !bytes.Equal(stored, step.body) {
				t.Fatalf("step %d: the body was changed", i)
			}
			continue
		}
		body, err := decompress(stored, len(step.body))
		if err != nil || !bytes.Equal(body, step.body) || codec(stored[0]) != step.want || 3*len(stored) > len(body) {
			t.Fatalf("step %d: codec %d made %d bytes of %d: %v", i, stored[0], len(stored), len(step.body), err)
		}
	}
}

// FuzzDecompress starts from bodies that are larger or smaller than their records say.
func FuzzDecompress(f *testing.F) {
	var c compressor
	for _, with := range []codec{s2Codec, zstdCodec, 9} {
		for _, size := range []int{999, 1000, 1001, 8 << 20} {
			f.Add(c.encode(with, nil, make([]byte, size)))
		}
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		if body, err := decompress(stored, 1000); err == nil && (len(body) != 1000 || cap(body) > 1024) {
			t.Fatalf("the body has %d bytes in %d", len(body), cap(body))
		}
	})
}
