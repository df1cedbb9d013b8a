package config

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/weirmq/weir/config/internal/bind"
	"github.com/weirmq/weir/config/internal/document"
)

// Load reads the file at path and passes it to [Parse]. The error for a missing file matches [os.ErrNotExist].
func Load(path string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(data, path)
}

func readFile(path string) (data []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, document.MaxFileSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return data, nil
}

// Parse returns the valid Config that data describes, with defaults for what it leaves out and variables expanded
// from the environment. path names the file in errors and anchors relative paths; it need not exist. Parse reads the
// users' password files.
//
// An adapter's keys other than type are checked only by [Adapter.Decode].
func Parse(data []byte, path string) (*Config, error) {
	report := &document.Report{Source: path}
	root := document.Parse(data, report)
	c := decode(root, report, filepath.Dir(path))
	validator{root, report}.loadPasswordFiles(c.Users)
	validator{root, report}.check(c)
	if err := report.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

type fileKeys struct {
	DataDir        Path           `yaml:"data_dir"`
	Sync           syncInterval   `yaml:"sync"`
	Memory         Size           `yaml:"memory"`
	AllowAnonymous bool           `yaml:"allow_anonymous"`
	Adapters       *document.Node `yaml:"adapters"`
	Streams        *document.Node `yaml:"streams"`
	Limits         limitKeys      `yaml:"limits"`
	Users          []User         `yaml:"users"`
	Cluster        *Cluster       `yaml:"cluster"`
}

type limitKeys struct {
	MaxEntrySize    Size `yaml:"max_entry_size"`
	MaxConnections  int  `yaml:"max_connections"`
	MinFreeDisk     Size `yaml:"min_free_disk"`
	MaxClientMemory Size `yaml:"max_client_memory"`
	MaxIndexMemory  Size `yaml:"max_index_memory"`
	MaxValueMemory  Size `yaml:"max_value_memory"`
}

type streamKeys struct {
	Subjects  []string       `yaml:"subjects"`
	Retention retentionKeys  `yaml:"retention"`
	Groups    *document.Node `yaml:"groups"`
}

type retentionKeys struct {
	MaxAge      time.Duration  `yaml:"max_age"`
	MaxBytes    Size           `yaml:"max_bytes"`
	MaxEntries  int64          `yaml:"max_entries"`
	WhenFull    refuseWhenFull `yaml:"when_full"`
	KeepUnacked bool           `yaml:"keep_unacked"`
	DropAcked   bool           `yaml:"drop_acked"`

	MaxPerSubject    int64 `yaml:"max_per_subject"`
	RefusePerSubject bool  `yaml:"refuse_per_subject"`
}

// decode returns a Config even when it reports errors, so that the rest of the file can still be validated.
func decode(root *document.Node, report *document.Report, folder string) *Config {
	c := Default()
	binder := newBinder(report, folder)
	keys := fileKeys{
		DataDir: Path(resolve(c.DataDir, folder)),
		Memory:  Size(c.Memory),
		Limits: limitKeys{
			Size(c.Limits.MaxEntrySize), c.Limits.MaxConnections, Size(c.Limits.MinFreeDisk),
			Size(c.Limits.MaxClientMemory), Size(c.Limits.MaxIndexMemory), Size(c.Limits.MaxValueMemory),
		},
	}
	binder.Bind(root, &keys)

	c.DataDir = string(keys.DataDir)
	c.SyncInterval = time.Duration(keys.Sync)
	c.Memory = int64(keys.Memory)
	c.AllowAnonymous, c.Users, c.Cluster = keys.AllowAnonymous, keys.Users, keys.Cluster
	c.Limits = Limits{
		MaxEntrySize: int(min(keys.Limits.MaxEntrySize, math.MaxInt)), MaxConnections: keys.Limits.MaxConnections, MinFreeDisk: int64(keys.Limits.MinFreeDisk),
		MaxClientMemory: int64(keys.Limits.MaxClientMemory), MaxIndexMemory: int64(keys.Limits.MaxIndexMemory), MaxValueMemory: int64(keys.Limits.MaxValueMemory),
		defaultWritten: keys.Limits.MaxEntrySize == defaultMaxEntrySize && root.At("limits", "max_entry_size").Text != "",
	}
	if keys.Adapters != nil {
		c.Adapters = decodeAdapters(binder, keys.Adapters, folder)
	}
	for _, stream := range binder.Keys(keys.Streams) {
		c.Streams = append(c.Streams, decodeStream(binder, stream))
	}
	return c
}

func decodeAdapters(binder bind.Binder, list *document.Node, folder string) []Adapter {
	if list.Kind == document.Null {
		binder.Report.Add(list, "expected a list of adapters, got no value; remove the key for the defaults, or write [] for none")
	}
	var adapters []Adapter
	for _, item := range binder.Items(list) {
		adapter := Adapter{node: item, source: binder.Report.Source, folder: folder}
		if binder.Keys(item) != nil {
			adapter.Type = word(item.At(typeKey).Text)
		}
		adapters = append(adapters, adapter)
	}
	return adapters
}

func decodeStream(binder bind.Binder, node *document.Node) Stream {
	var keys streamKeys
	binder.Bind(node, &keys)
	r := keys.Retention
	stream := Stream{
		Name: node.Key, Subjects: keys.Subjects,
		Retention: Retention{r.MaxAge, int64(r.MaxBytes), r.MaxEntries, bool(r.WhenFull), r.KeepUnacked, r.DropAcked, r.MaxPerSubject, r.RefusePerSubject},
	}
	for _, group := range binder.Keys(keys.Groups) {
		stream.Groups = append(stream.Groups, decodeGroup(binder, group))
	}
	return stream
}
