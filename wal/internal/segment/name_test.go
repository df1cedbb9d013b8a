package segment

import "testing"

func FuzzParseName(f *testing.F) {
	for _, name := range []string{"00000000000000000001", "00000000000000000012.START", "99999999999999999999", "1"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if first, suffix, ok := ParseName(name); ok && (first == 0 || Path("", first)+suffix != name) {
			t.Fatalf("%q parsed as %d and %q", name, first, suffix)
		}
	})
}
