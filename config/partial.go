package config

import (
	"path/filepath"

	"github.com/weirmq/weir/config/internal/bind"
	"github.com/weirmq/weir/config/internal/document"
)

// LoadDataDir returns the DataDir of the file at path. It checks no other key's value, so the variables that other
// keys use need not be set. An operator's shell seldom has those that hold the broker's passwords.
func LoadDataDir(path string) (string, error) {
	dir := Path(resolve(Default().DataDir, filepath.Dir(path)))
	err := loadPart(path, func(binder bind.Binder, root *document.Node) {
		if n := root.Child("data_dir"); n != nil {
			binder.BindValue(n, &dir)
			validator{root, binder.Report}.checkDataDir(string(dir))
		}
	})
	return string(dir), err
}

// Listener is what a client needs to know of an adapter's keys to connect to it.
type Listener struct {
	// Listen is empty if the adapter uses its default address.
	Listen string
	TLS    bool
	// Cert is the file of its certificate, if it has TLS.
	Cert Path
}

// LoadListener returns the first adapter of a type in the file at path, or nil if the file lists adapters and none
// has that type. Like [LoadDataDir], it checks no other key's value.
func LoadListener(path, typ string) (l *Listener, err error) {
	err = loadPart(path, func(binder bind.Binder, root *document.Node) {
		list := root.At("adapters")
		if list.Kind == document.Null {
			l = new(Listener)
		}
		for _, item := range binder.Items(list) {
			if word(item.At(typeKey).Text) != typ {
				continue
			}
			tls := item.Child("tls")
			l = &Listener{TLS: tls != nil}
			if n := item.Child("listen"); n != nil {
				binder.BindValue(n, &l.Listen)
			}
			if binder.Keys(tls) != nil && tls.Child("cert") != nil {
				binder.BindValue(tls.Child("cert"), &l.Cert)
			}
			return
		}
	})
	return l, err
}

// loadPart returns the errors in a file's structure, and in the values that read binds.
func loadPart(path string, read func(binder bind.Binder, root *document.Node)) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	report := &document.Report{Source: path, Lazy: true}
	binder, root := newBinder(report, filepath.Dir(path)), document.Parse(data, report)
	binder.Keys(root) // reports a root that is no mapping
	read(binder, root)
	return report.Err()
}
