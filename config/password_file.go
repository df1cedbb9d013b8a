package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirmq/weir/config/internal/document"
	"github.com/weirmq/weir/internal/passhash"
)

// maxPasswordFile holds about a million users.
const maxPasswordFile = 256 << 20

// passwordLine is one user of a password file.
type passwordLine struct {
	name, hash string
	number     int
}

// Accounts yields everybody who may log in. An item with a PasswordFile is yielded once for each user in that file,
// with that user's Name and PasswordHash.
func Accounts(users []User) iter.Seq[User] {
	return func(yield func(User) bool) {
		for _, u := range users {
			lines := u.lines
			if u.lines = nil; u.PasswordFile == "" && !yield(u) {
				return
			}
			for _, line := range lines {
				if u.Name, u.PasswordHash = line.name, line.hash; !yield(u) {
					return
				}
			}
		}
	}
}

// loadPasswordFiles reads the files that mosquitto_passwd writes, with NAME:HASH on each line. An error shows nothing
// of a line, because any part of it may be a password.
func (v validator) loadPasswordFiles(users []User) {
	for i := range users {
		u := &users[i]
		if u.PasswordFile == "" {
			continue
		}
		u.lines = []passwordLine{}
		key := v.root.At("users", strconv.Itoa(i), "password_file")
		text, err := readText(u.PasswordFile)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			v.report.Add(key, "cannot read %s: %v", key.Describe(), err)
		}
		number := 0
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
			number++
			if line = strings.Trim(line, blanks); line == "" || line[0] == '#' || v.report.Full() {
				continue
			}
			if name, hash, err := parsePasswordLine(line); err != nil {
				v.addAtLine(key, number, err.Error())
			} else {
				u.lines = append(u.lines, passwordLine{name, hash, number})
			}
		}
	}
}

// blanks has the byte order mark, which is in the middle of files that have been joined.
const blanks = " \t\r\n\ufeff"

func readText(path Path) (string, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	if n, err := io.Copy(&text, io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPasswordFile+1)); err != nil {
		return "", err
	} else if n > maxPasswordFile {
		return "", fmt.Errorf("it is larger than %d MiB", maxPasswordFile>>20)
	}
	return text.String(), nil
}

func parsePasswordLine(line string) (name, hash string, _ error) {
	name, hash, found := strings.Cut(line, ":")
	name, hash = strings.Trim(name, blanks), strings.Trim(hash, blanks)
	switch {
	case !found || name == "":
		return "", "", errors.New("expected a name, a colon and a hash, as mosquitto_passwd writes")
	case len(name) > maxUserName || !utf8.ValidString(name):
		return "", "", errors.New("expected a name of up to 256 bytes, in UTF-8")
	}
	_, err := passhash.Parse(hash)
	if errors.Is(err, passhash.ErrNoHash) && strings.Contains(hash, ":$") {
		err = errors.New("expected a name without a colon")
	} else if errors.Is(err, passhash.ErrNoHash) {
		err = errors.New("the password is not hashed; set it with `mosquitto_passwd FILE NAME`, or use `mosquitto_passwd -U FILE` if no line is hashed")
	}
	return name, hash, err
}

func (v validator) addAtLine(key *document.Node, number int, problem string) {
	own := *key // a Report keeps one error for each node
	v.report.Add(&own, "%s, line %d: %s", key.Describe(), number, problem)
}

// checkPasswordFiles refuses a name that has two meanings. named has the names of the other users.
func (v validator) checkPasswordFiles(users []User, named map[string]bool) {
	type place struct {
		item int
		line *passwordLine
	}
	seen := map[string]place{}
	for i, u := range users {
		if u.PasswordFile == "" {
			continue
		}
		key := v.root.At("users", strconv.Itoa(i), "password_file")
		if u.Name+u.Password+u.PasswordHash+u.Certificate != "" {
			v.report.Add(key, "the file gives the names and passwords, so leave out name, password, password_hash and certificate")
		} else if u.lines == nil {
			v.report.Add(key, "the file has not been read, which only Load and Parse do")
		}
		for j, line := range u.lines {
			switch first, repeated := seen[line.name]; {
			case v.report.Full():
				return
			case named[line.name]:
				v.addAtLine(key, line.number, "this user also has an item under users; remove the line, whose hash can be that item's password_hash")
			case !repeated:
				seen[line.name] = place{i, &u.lines[j]}
			case first.item != i:
				v.addAtLine(key, line.number, fmt.Sprintf("this user is also on line %d of the file of users.%d", first.line.number, first.item))
			case first.line.hash != line.hash:
				v.addAtLine(key, line.number, fmt.Sprintf("this user has another hash on line %d, which is the one that Mosquitto uses; remove one", first.line.number))
			}
		}
	}
}
