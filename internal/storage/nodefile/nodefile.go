// Package nodefile reads and writes CLUSTER, the file in which a node of a cluster keeps its
// identity, its Raft term and vote, and the list of members.
//
// The file is two lines: a [Record] in JSON, and then the CRC-32C of that line, without
// its newline, as eight hex digits. It is replaced whole, by a rename.
//
// Of Weir's packages, it may import only those in internal/storage.
package nodefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
)

const (
	// Name is the file's name in the data directory.
	Name        = "CLUSTER"
	version     = checkpoint.FormatVersion
	maxFileSize = 16 << 20
)

// Record is all that a node must remember beside its log.
type Record struct {
	Version int `json:"version"`
	// Node is the node's name, and ID is the random number that Raft knows it by. An emptied
	// directory gets a new ID, so that a node which has forgotten its vote cannot vote twice.
	Node string `json:"node"`
	ID   uint64 `json:"id"`
	// Cluster is empty until the node founds one or is taken into one.
	Cluster string `json:"cluster"`
	Term    uint64 `json:"term"`
	Vote    uint64 `json:"vote"`
	// Base is the committed entry that the node started from. Raft sees nothing before it.
	Base    Place   `json:"base"`
	Members Members `json:"members"`
	// History may run ahead of the log. Where the two differ, the log is right.
	History History `json:"history,omitempty"`
	// Installing says that the folder incoming/ is whole, and is to replace the node's data.
	Installing bool `json:"installing,omitempty"`
	// Damage, if set, keeps the node from starting until its files pass verification.
	// Barred, if set, keeps it from ever starting again. Each holds the reason.
	Damage string `json:"damage,omitempty"`
	Barred string `json:"barred,omitempty"`
}

// Place names an entry of the log.
type Place struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// Before reports whether a log that ends at p is less up to date than one that ends at other.
func (p Place) Before(other Place) bool {
	return p.Term < other.Term || p.Term == other.Term && p.Index < other.Index
}

// Members is who belongs to a cluster. Its slices are replaced, never changed.
type Members struct {
	// Index is the committed entry as of which this holds.
	Index   uint64   `json:"index"`
	Nodes   []Member `json:"nodes"`
	Removed []uint64 `json:"removed,omitempty"`
}

// Member is one node.
type Member struct {
	ID      uint64 `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	Learner bool   `json:"learner,omitempty"`
}

// Named returns the member with that name.
func (m Members) Named(name string) (Member, bool) {
	return m.find(func(n Member) bool { return n.Name == name })
}

// Numbered returns the member with that ID.
func (m Members) Numbered(id uint64) (Member, bool) {
	return m.find(func(n Member) bool { return n.ID == id })
}

func (m Members) find(is func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(m.Nodes, is); i >= 0 {
		return m.Nodes[i], true
	}
	return Member{}, false
}

func sum(line []byte) string {
	return fmt.Sprintf("%08x\n", crc32.Checksum(line, crc32.MakeTable(crc32.Castagnoli)))
}

// Load reads the record of dir. The error matches fs.ErrNotExist if there is none.
func Load(fsys disk.FS, dir string) (r Record, _ error) {
	path := filepath.Join(dir, Name)
	text, err := disk.ReadFile(fsys, path, nil, maxFileSize)
	if err != nil {
		return r, err
	}
	line, stated, _ := bytes.Cut(text, []byte("\n"))
	if string(stated) != sum(line) {
		return r, fmt.Errorf("%w: %s fails its checksum", checkpoint.ErrDamaged, path)
	}
	if err = json.Unmarshal(line, &r); r.Version > version {
		return r, fmt.Errorf("%w: %s has format version %d, and this Weir reads up to %d", checkpoint.ErrNewerFormat, path, r.Version, version)
	}
	return r, err
}

// Save durably replaces the record of dir.
func Save(fsys disk.FS, dir string, r Record) error {
	r.Version = version
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return disk.Replace(fsys, filepath.Join(dir, Name), fmt.Appendf(nil, "%s\n%s", line, sum(line)))
}

// CheckAlone returns an error if dir belongs to a member of a cluster. Only the cluster may
// change such a directory's log.
func CheckAlone(fsys disk.FS, dir string) error {
	if fsys == nil {
		fsys = disk.OS{}
	}
	r, err := Load(fsys, dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && r.Cluster == "" {
		return nil
	}
	if _, unlisted := fsys.List(dir); unlisted != nil {
		return nil // whoever opens it says what is wrong
	}
	return errors.Join(err, fmt.Errorf("%s belongs to a node of a cluster, and only that cluster may change it; "+
		"replace a damaged node, or if the cluster is gone for good, delete the file %s in it to make it a single node's", dir, Name))
}
