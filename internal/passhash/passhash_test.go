package passhash

import (
	"strings"
	"testing"
)

// mosquitto_passwd wrote the first two. The third is a test vector of Argon2's reference implementation.
var hashes = map[string]string{
	"$6$gRGRWF/T54amNV5i$Zwvc4thvrDxhdNXmlE7YVS8ToQH2J0PHUxCJaq8gzItEpcOYPMQN1CVG6B0vulSThmgtX5JDrSCBFyPdjTlyQg==":     "pw",
	"$7$101$garehIHQu8bqx91E$dYznvfnBEif4cUdmprKseUG3W5VOhQcUR7ehNCeMBJLQC8m9WmqGLhJnT5uPXZ71ZJMAKEpbn4aWOkib7ajH1w==": "pw",
	"$argon2id$v=19$m=256,t=2,p=1$c29tZXNhbHQ$nf65EOgLrQMR/uIPnA4rEsF5h7TKyQwu9U1bMCHGi/4":                             "password",
}

func TestOnlyThePasswordMatches(t *testing.T) {
	for text, password := range hashes {
		if matches, err := Parse(text); err != nil || !matches(password) || matches(password+"x") || matches("") {
			t.Errorf("%s: the wrong passwords match, or it gives %v", text, err)
		}
	}
}

func TestDamagedAndCostlyHashesAreRefused(t *testing.T) {
	damage := []*strings.Replacer{
		strings.NewReplacer("$101$", "$0$", "t=2", "t=0", "$6$", "$6$rounds=5000$"),
		strings.NewReplacer("$101$", "$5000001$", "m=256", "m=4194304", "$6$", "$5$"),
		strings.NewReplacer("$101$", "$", "p=1", "p=0", "$6$", "$6$!"),
	}
	for text := range hashes {
		bad := []string{text[:len(text)-30], text[:strings.LastIndex(text, "$")+1], text[:4], text + "$", text[1:]}
		for _, d := range damage {
			bad = append(bad, d.Replace(text))
		}
		for _, text := range bad {
			if _, err := Parse(text); err == nil {
				t.Errorf("%s is accepted", text)
			}
		}
	}
}
