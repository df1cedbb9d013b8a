package adminclient

import "github.com/weirmq/weir/cmd/internal/excerpt"

// DefaultAddress is where the admin adapter listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:8222"

// Locate returns the URL of the first admin listener in a configuration file, or
// else the default one, and the file of that listener's certificate if it has TLS.
func Locate(file string) (url, certificate string, _ error) {
	l, err := excerpt.FirstListener(file, "admin", DefaultAddress, "--url")
	if err != nil {
		return "", "", err
	}
	return l.URL("http"), l.Certificate, nil
}
