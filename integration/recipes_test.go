package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestRecipes(t *testing.T) {
	bash, cli := testserver.Program(t, "bash"), testserver.Program(t, "redis-cli")
	page, err := os.ReadFile("../docs/recipes.md")
	must(t, err)
	recipes := regexp.MustCompile("(?s)\n## ([^\n]*).*?```yaml\n(.*?)```.*?```sh\n(.*?)```.*?```text\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	expectEqual(t, "the number of recipes", len(recipes), strings.Count(string(page), "\n## "))
	for _, recipe := range recipes {
		t.Run(recipe[1], func(t *testing.T) {
			w := startWeir(t, respOnly+recipe[2])
			script := `cli=("$@"); redis-cli() { "${cli[@]}" "$@"; }` + "\n" + recipe[3]
			output := program{}.succeed(t, bash, append([]string{"-c", script, "recipe", cli}, redisFlags(w.addr("resp"))...)...)
			expectEqual(t, "the output", output, recipe[4])
		})
	}
}
