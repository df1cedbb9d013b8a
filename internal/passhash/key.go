package passhash

import (
	"sync"

	"golang.org/x/crypto/argon2"
)

// keys has a func() []byte for each secret and purpose.
var keys sync.Map

// Key derives 32 bytes from a configured secret with Argon2id. So whoever sees something that was made with the key
// can only guess slowly at the secret. A process computes each key once, and keeps it. Callers must not change it.
func Key(secret, purpose string) []byte {
	const passes, kib, size = 2, 19 << 10, 32
	key, _ := keys.LoadOrStore([2]string{secret, purpose}, sync.OnceValue(func() []byte {
		return argon2.IDKey([]byte(secret), []byte(purpose), passes, kib, 1, size)
	}))
	return key.(func() []byte)()
}
