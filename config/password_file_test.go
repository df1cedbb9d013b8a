package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	sampleHash = "$7$101$garehIHQu8bqx91E$dYznvfnBEif4cUdmprKseUG3W5VOhQcUR7ehNCeMBJLQC8m9WmqGLhJnT5uPXZ71ZJMAKEpbn4aWOkib7ajH1w=="
	otherHash  = "$6$gRGRWF/T54amNV5i$Zwvc4thvrDxhdNXmlE7YVS8ToQH2J0PHUxCJaq8gzItEpcOYPMQN1CVG6B0vulSThmgtX5JDrSCBFyPdjTlyQg=="
)

// withPasswords parses users beside the file passwd, in which @ stands for a hash.
func withPasswords(t *testing.T, users, passwd string) (*Config, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "passwd"), []byte(strings.ReplaceAll(passwd, "@", sampleHash)), 0o600); err != nil {
		t.Fatal(err)
	}
	return Parse([]byte("users: ["+users+"]"), filepath.Join(dir, "broker.yaml"))
}

func TestPasswordFileAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a b:" + sampleHash + "\r\nzoë:" + sampleHash)
	for _, passwd := range []string{
		"a b:@\nzoë:@\n", "#\ra b:@\rzoë:@\r", "\ufeffa b:@\r\n\r\n\ufeffzoë:@", "# caf\xe9: old\n  # b:@\n\t\n a b : @ \nzoë:@\na b:@\n", utf16,
	} {
		c, err := withPasswords(t, "{password_file: passwd, monitor: true}", passwd)
		if err != nil {
			t.Fatalf("%q: %v", passwd, err)
		}
		var names []string
		for u := range Accounts(c.Users) {
			if u.Monitor && u.PasswordHash == sampleHash && !slices.Contains(names, u.Name) {
				names = append(names, u.Name)
			}
		}
		if !slices.Equal(names, []string{"a b", "zoë"}) {
			t.Errorf("%q: got %q", passwd, names)
		}
	}
}

func TestPasswordFileErrorsGiveTheLineAndNoSecret(t *testing.T) {
	const file = "{password_file: passwd}"
	for _, c := range []struct{ users, passwd, want string }{
		{file, "a:@\n\nb:hunter2\n", `broker.yaml:1: users.0.password_file: "passwd", line 3: the password is not hashed`},
		{file, "a:\nhunter2\n", "line 2: expected a name, a colon and a hash"},
		{file, "00:1a:2b:3c:4d:5e:@", "line 1: expected a name without a colon"},
		{file, ":@", "line 1: expected a name"},
		{file, "hunter2\xe9:@", "line 1: expected a name of up to 256 bytes, in UTF-8"},
		{file, "a:$7$101$hunter2", "line 1: the hash is incomplete"},
		{file, "a:@\na:" + otherHash, "line 2: this user has another hash on line 1"},
		{file, strings.Repeat("hunter2\n", 1000), "stopped after 20 errors"},
		{file + ", {name: a, password: hunter2}", "a:@", "line 1: this user also has an item under users"},
		{file + ", " + file, "a:@", "also on line 1 of the file of users.0"},
		{"{password_file: passwd, password: hunter2}", "", "leave out name, password"},
		{"{password_file: missing}", "", `cannot read "missing": no such file`},
		{"{password_file: .}", "", "is a directory"},
		{`{password_file: ""}`, "", "expected the name of a file"},
		{`{password_file: passwd, streams: {read: ["{user}*"]}}`, "", "users.0.streams.read.0: a placeholder needs a separator"},
		{`{password_file: passwd, subjects: {read: ["d/{user}/state"]}}`, "", "expected a subject filter"},
		{`{password_file: passwd, subjects: {read: ["d.%u.>"]}}`, "", "are written {user} and {client_id}"},
	} {
		_, err := withPasswords(t, c.users, c.passwd)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "$") {
			t.Errorf("%s with %.40q: got %v, want %s", c.users, c.passwd, err, c.want)
		}
	}
}
