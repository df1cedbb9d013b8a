package recovery

import "github.com/weirmq/weir/wal/internal/segment"

// listing is the contents of the folder of segments. It omits names that the log library
// ignores, and recovery leaves those files alone.
type listing struct {
	segments  []uint64 // first indexes, ascending
	leftovers []string // names of the library's truncation files
}

func (d Dir) list() (listing, error) {
	names, err := d.FS.List(d.LogPath())
	if err != nil {
		return listing{}, err
	}
	var files listing
	for _, name := range names {
		first, suffix, ok := segment.ParseName(name)
		if !ok {
			continue
		}
		switch suffix {
		case "":
			files.segments = append(files.segments, first)
		case ".START", ".END", ".TEMP", ".START.TEMP", ".END.TEMP":
			files.leftovers = append(files.leftovers, name)
		}
	}
	return files, nil
}
