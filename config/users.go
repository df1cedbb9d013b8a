package config

import (
	"strconv"
	"strings"

	"github.com/weirmq/weir/config/internal/document"
	"github.com/weirmq/weir/internal/passhash"
	"github.com/weirmq/weir/internal/placeholder"
	"github.com/weirmq/weir/internal/subject"
)

const (
	// MaxPasswordSize is the most bytes in a password that has a bcrypt hash.
	MaxPasswordSize = passhash.MaxBcryptPassword
	maxUserName     = 256
	maxPatternSize  = 1024
)

// User is somebody who may log in, or everybody in a password file, and what they may do. In its patterns and
// filters, {user} and {client_id} stand for a client's own.
type User struct {
	Name string `yaml:"name"`
	// A user has a Password or its hash, a Certificate, or both.
	Password     string `yaml:"password"`
	PasswordHash string `yaml:"password_hash"`
	// Certificate is the common name of the client certificates that log in as this user.
	Certificate string `yaml:"certificate"`
	// PasswordFile takes the place of all the above. [Parse] reads it, and [Accounts] yields its users.
	PasswordFile Path `yaml:"password_file"`
	// Admin has every right.
	Admin bool `yaml:"admin"`
	// Monitor may read the broker's status and metrics.
	Monitor  bool          `yaml:"monitor"`
	Streams  StreamRights  `yaml:"streams"`
	Subjects SubjectRights `yaml:"subjects"`

	lines []passwordLine // of PasswordFile; nil until that has been read
}

// StreamRights has patterns of streams' names, as for KEYS.
type StreamRights struct {
	// Read is for ranges and tails, Consume for joining groups and acknowledging, and
	// Write for adding entries. Manage has those, and deletes and reconfigures.
	Read    []string `yaml:"read"`
	Consume []string `yaml:"consume"`
	Write   []string `yaml:"write"`
	Manage  []string `yaml:"manage"`
}

// SubjectRights has filters of the subjects that may be subscribed to and published on.
type SubjectRights struct {
	Read  []string `yaml:"read"`
	Write []string `yaml:"write"`
}

func (v validator) checkUsers(users []User) {
	names, certificates := map[string]bool{}, map[string]bool{}
	for i, u := range users {
		own := validator{v.root.At("users", strconv.Itoa(i)), v.report}
		own.checkRights(&u)
		if u.PasswordFile != "" {
			continue
		} else if file := own.root.Child("password_file"); file != nil {
			v.report.Add(file, "expected the name of a file")
			continue
		}
		own.checkName(u.Name, names, "name")
		own.expect(len(u.Name) <= maxUserName && !strings.Contains(u.Name, ":"), "a name of up to 256 bytes, without a colon", u.Name, "name")
		if u.Certificate != "" {
			own.checkName(u.Certificate, certificates, "certificate")
		}
		own.checkCredentials(&u)
	}
	v.checkPasswordFiles(users, names)
}

// checkRights has the user as v's root.
func (v validator) checkRights(u *User) {
	check := func(ok bool, expected, text string, keys ...string) {
		v.expect(ok, expected, text, keys...)
		if err := placeholder.Check(text); err != nil {
			v.report.Add(v.root.At(keys...), "%v", err)
		}
	}
	for key, patterns := range [...][]string{u.Streams.Read, u.Streams.Consume, u.Streams.Write, u.Streams.Manage} {
		for j, pattern := range patterns {
			check(pattern != "" && len(pattern) <= maxPatternSize && pattern != ">" && !strings.HasSuffix(pattern, ".>"),
				"a stream's name or a pattern such as orders*, of up to 1,024 bytes", pattern,
				"streams", [...]string{"read", "consume", "write", "manage"}[key], strconv.Itoa(j))
		}
	}
	for key, filters := range [...][]string{u.Subjects.Read, u.Subjects.Write} {
		for j, filter := range filters {
			check(subject.CheckFilter(filter) == nil && !looksLikeTopic(filter),
				"a subject filter such as devices.{user}.*.>, which stands for the topics devices/{user}/+/# too", filter,
				"subjects", [...]string{"read", "write"}[key], strconv.Itoa(j))
		}
	}
}

func looksLikeTopic(filter string) bool {
	return filter == "#" || strings.HasSuffix(filter, "/#") || strings.Contains(filter, "/+") ||
		placeholder.In(filter) && strings.Contains(filter, "/") && !strings.Contains(filter, ".")
}

// checkCredentials shows no value. v's root is the user.
func (v validator) checkCredentials(u *User) {
	_, badHash := passhash.Parse(u.PasswordHash)
	switch password := v.root.At("password"); {
	case u.Password == "" && password.Kind != document.Null:
		v.report.Add(password, "the password is empty")
	case u.Password != "" && u.PasswordHash != "":
		v.report.Add(password, "expected password or password_hash, not both")
	case u.Password == "" && u.PasswordHash == "" && u.Certificate == "":
		v.report.Add(v.root, "a user needs a password, a password_hash or a certificate")
	case u.PasswordHash != "" && badHash != nil:
		v.report.Add(v.root.At("password_hash"), "%v", badHash)
	}
}
