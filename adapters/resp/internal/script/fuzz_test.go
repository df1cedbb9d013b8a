package script

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// nullHost answers every command with a null.
type nullHost struct{ echoHost }

func (*nullHost) Call([][]byte, bool, int) ([]byte, Effect) { return []byte("$-1\r\n"), NoChange }

// FuzzScript looks for a script that makes Go panic, or that harms the next one.
func FuzzScript(f *testing.F) {
	files, _ := filepath.Glob("../../testdata/lua/*.lua")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			f.Add(line)
		}
	}
	m := NewMachine()
	f.Fuzz(func(t *testing.T, source string) {
		got := play(t, m, new(nullHost), Limits{Time: 100 * time.Millisecond, Memory: 16 << 20}, source)
		if strings.Contains(got, "the interpreter failed") || strings.Contains(got, "the compiler failed") {
			t.Fatal(got)
		}
		expect(t, m, patient, "return ('a'):upper() .. #KEYS", "$2\r\nA0\r\n")
	})
}
