package subjectindex

import "strings"

// bloomFilter says which tokens a leaf's subjects may have at each position, and how many tokens they may have. With
// it, a filter such as *.eu.> passes over the leaves that have no eu in second place.
type bloomFilter [bloomBits / 64]uint64

const (
	bloomBits = 4096
	// bitsPerKey is how many bits a key sets. Each takes 12 bits of the key.
	bitsPerKey = 4
	// maxTokens is the most tokens that a filter has, so no later ones are asked for.
	maxTokens = 128
)

// tokenKey hashes a token at a position. The position after a subject's last token has the token ".", which no other can be.
func tokenKey(position int, token string) uint64 {
	const prime = 0x9e3779b97f4a7c15
	key := uint64(position+1) * prime
	for i := range len(token) {
		key = (key ^ uint64(token[i])) * prime
	}
	return (key ^ key>>32) * prime >> (64 - 12*bitsPerKey)
}

func (f *bloomFilter) addSubject(name string) {
	position := 0
	for token := range strings.SplitSeq(name, ".") {
		f.add(tokenKey(position, token))
		if position++; position > maxTokens {
			return
		}
	}
	f.add(tokenKey(position, "."))
}

func (f *bloomFilter) add(key uint64) {
	for range bitsPerKey {
		f[key%bloomBits/64] |= 1 << (key % 64)
		key /= bloomBits
	}
}

func (f *bloomFilter) hasAll(keys []uint64) bool {
	for _, key := range keys {
		for range bitsPerKey {
			if f[key%bloomBits/64]&(1<<(key%64)) == 0 {
				return false
			}
			key /= bloomBits
		}
	}
	return true
}

// requirements returns what all the subjects that match a filter have: their beginning, and keys for a bloomFilter.
// If the filter has no wildcard, prefix is the filter.
func requirements(filter string) (prefix string, keys []uint64) {
	position, offset, literal := 0, 0, len(filter)
	for token := range strings.SplitSeq(filter, ".") {
		switch token {
		case ">":
			return filter[:min(literal, offset)], keys
		case "*":
			literal = min(literal, offset)
		default:
			if literal < offset {
				keys = append(keys, tokenKey(position, token))
			}
		}
		position, offset = position+1, offset+len(token)+1
	}
	return filter[:literal], append(keys, tokenKey(position, "."))
}
