package block

import "errors"

// Stored is the body of a cold block. Its methods may be called from any
// goroutine.
type Stored interface {
	// Cached returns the body if it happens to be in memory, or nil.
	Cached() *Body
	// Load reads the body, and may wait for a disk.
	Load() (*Body, error)
}

// ErrCold means that a decision needs blocks which are not in memory.
var ErrCold = errors.New("blocks must be loaded first")

// Pager gives one operation its blocks. A lookup that meets a cold block notes
// it and carries on with a harmless wrong answer, so that one pass names all
// that the decision needs. Nothing may be changed or returned on such answers
// before Err has returned nil.
type Pager struct {
	// Immediate makes a lookup load a cold block on the spot instead, for an
	// operation that can no longer start over.
	Immediate bool

	pinned  map[Stored]*Body // nil while only wanted
	missing []Stored
	err     error
}

// body returns b's body, or nil after noting why not.
func (p *Pager) body(b *block) *Body {
	if b.body != nil {
		return b.body
	}
	body, known := p.pinned[b.stored]
	if known {
		return body
	}
	if p.pinned == nil {
		p.pinned = map[Stored]*Body{}
	}
	if p.pinned[b.stored] = b.stored.Cached(); p.pinned[b.stored] == nil {
		p.missing = append(p.missing, b.stored)
		if p.Immediate {
			p.Load()
		}
	}
	return p.pinned[b.stored]
}

// Err returns nil if every answer so far was right, ErrCold if Load would
// help, and otherwise the reason why a block could not be read.
func (p *Pager) Err() error {
	if p.err == nil && len(p.missing) > 0 {
		return ErrCold
	}
	return p.err
}

// Load reads the missing blocks and pins them until Release. It touches no
// stream, so it needs no lock.
func (p *Pager) Load() {
	for _, stored := range p.missing {
		if p.err == nil {
			p.pinned[stored], p.err = stored.Load()
		}
	}
	p.missing = p.missing[:0]
}

// Release ends the operation.
func (p *Pager) Release() { *p = Pager{Immediate: p.Immediate} }
