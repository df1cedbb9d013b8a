package testserver

import "math/rand/v2"

// Noise returns letters that a block file does not compress, for tests that must fill a disk.
// The same seed gives the same letters.
func Noise(seed uint64, size int) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random, text := rand.NewPCG(seed, 0), make([]byte, size)
	for i := range text {
		text[i] = letters[random.Uint64()%uint64(len(letters))]
	}
	return string(text)
}
