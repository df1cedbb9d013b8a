package wire

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestNumbersOfEverySizeReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		want, rest := random.Uint64()>>random.IntN(65), bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(9))
		r := Reader{Rest: append(binary.AppendUvarint(nil, want), rest...)}
		if got := r.Number(); got != want || !bytes.Equal(r.Rest, rest) {
			t.Fatalf("%d followed by %v reads as %d followed by %v", want, rest, got, r.Rest)
		}
	}
}
