// Package passhash checks passwords against the hashes that `weir hash-password` and mosquitto_passwd write:
//
//	$2a$COST$...                                bcrypt
//	$6$SALT$SUM                                 SHA-512 of the password followed by the salt
//	$7$ITERATIONS$SALT$SUM                      PBKDF2 with HMAC-SHA-512
//	$argon2id$v=19$m=KIB,t=PASSES,p=N$SALT$SUM  Argon2id
//
// SALT and SUM are base64. Errors do not repeat the hash. It also derives keys from secrets. It imports no other
// package of Weir's.
package passhash

import (
	"crypto/pbkdf2"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

// MaxBcryptPassword is how many bytes of a password bcrypt reads.
const MaxBcryptPassword = 72

// These limits keep one check within seconds.
const (
	maxBcryptCost  = 16
	maxIterations  = 5_000_000
	maxArgonMemory = 256 << 10 // KiB
	maxArgonPasses = 16
	maxArgonLanes  = 16
)

var (
	// ErrNoHash means that a text does not start like any hash, and so may be a password.
	ErrNoHash = errors.New("expected a hash as `weir hash-password` or mosquitto_passwd writes it")

	errDamaged = errors.New("the hash is incomplete or damaged")
)

// Hash reports whether a password is the one that was hashed. That may take seconds.
type Hash func(password string) bool

// Parse returns the Hash that a text describes.
func Parse(text string) (Hash, error) {
	fields := strings.Split(text, "$")
	if len(fields) < 3 || fields[0] != "" {
		return nil, ErrNoHash
	}
	switch kind, rest := fields[1], fields[2:]; {
	case strings.HasPrefix(kind, "2"):
		return parseBcrypt([]byte(text))
	case kind == "6":
		return parseSalted(rest, sha512.Size, func(password string, salt []byte, _ int) []byte {
			sum := sha512.Sum512(append([]byte(password), salt...))
			return sum[:]
		})
	case kind == "7":
		return parsePBKDF2(rest)
	case kind == "argon2id":
		return parseArgon(rest)
	}
	return nil, ErrNoHash
}

func parseBcrypt(hash []byte) (Hash, error) {
	if cost, err := bcrypt.Cost(hash); err != nil || cost > maxBcryptCost || len(hash) != 60 {
		return nil, fmt.Errorf("expected a bcrypt hash with a cost of up to %d, as `weir hash-password` prints", maxBcryptCost)
	}
	return func(password string) bool {
		return len(password) <= MaxBcryptPassword && bcrypt.CompareHashAndPassword(hash, []byte(password)) == nil
	}, nil
}

func parsePBKDF2(fields []string) (Hash, error) {
	iterations, err := strconv.Atoi(fields[0])
	if err != nil || iterations < 1 || iterations > maxIterations {
		return nil, fmt.Errorf("expected a hash with 1 to %d iterations", maxIterations)
	}
	return parseSalted(fields[1:], sha512.Size, func(password string, salt []byte, _ int) []byte {
		sum, _ := pbkdf2.Key(sha512.New, password, salt, iterations, sha512.Size) // nil matches no sum
		return sum
	})
}

func parseArgon(fields []string) (Hash, error) {
	var memory, passes uint32
	var lanes uint8
	if len(fields) < 2 || fields[0] != "v=19" {
		return nil, errDamaged
	} else if _, err := fmt.Sscanf(fields[1], "m=%d,t=%d,p=%d", &memory, &passes, &lanes); err != nil || passes == 0 || lanes == 0 {
		return nil, errDamaged
	} else if memory > maxArgonMemory || passes > maxArgonPasses || lanes > maxArgonLanes {
		return nil, fmt.Errorf("expected an Argon2id hash with at most m=%d,t=%d,p=%d", maxArgonMemory, maxArgonPasses, maxArgonLanes)
	}
	return parseSalted(fields[2:], 16, func(password string, salt []byte, size int) []byte {
		return argon2.IDKey([]byte(password), salt, passes, memory, lanes, uint32(size))
	})
}

// parseSalted reads a salt, and a sum of leastSize to 64 bytes.
func parseSalted(fields []string, leastSize int, derive func(password string, salt []byte, size int) []byte) (Hash, error) {
	if len(fields) != 2 {
		return nil, errDamaged
	}
	salt, badSalt := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields[0], "="))
	sum, badSum := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields[1], "="))
	if badSalt != nil || badSum != nil || len(sum) < leastSize || len(sum) > sha512.Size {
		return nil, errDamaged
	}
	return func(password string) bool {
		return subtle.ConstantTimeCompare(derive(password, salt, len(sum)), sum) == 1
	}, nil
}
