package section

import (
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/frame"
)

// frameTarget is the size at which a frame takes no more records.
const frameTarget = 32 << 10

// Packer packs records into the frames of a state file.
type Packer struct {
	To      *frame.Writer
	records []byte
}

// Add appends a section, whose key is above all before it.
func (p *Packer) Add(s checkpoint.Section) error {
	if p.records = appendRecord(p.records, s); len(p.records) < frameTarget {
		return nil
	}
	return p.Flush()
}

// AddAll appends changes to an empty file.
func (p *Packer) AddAll(changes *checkpoint.Sections) error {
	for s := range changes.Sorted() {
		if err := p.Add(s); err != nil {
			return err
		}
	}
	return nil
}

// Flush ends the current frame, if it has any records.
func (p *Packer) Flush() error {
	records := p.records
	if len(records) == 0 {
		return nil
	}
	p.records = records[:0]
	return p.To.Append(records)
}
