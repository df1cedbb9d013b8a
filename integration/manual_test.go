package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeFence       = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan        = regexp.MustCompile("`[^`]*`")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ +(.*\S)`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestManualLinksLeadSomewhere(t *testing.T) {
	for _, page := range append(manualPages(t), "../README.md", "../CHANGELOG.md") {
		for _, link := range relativeLinks(t, page) {
			file, anchor, hasAnchor := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if hasAnchor && !headingAnchors(t, target)[anchor] {
				t.Errorf("%s links to %s, and there is no such heading", page, link)
			}
		}
	}
}

func TestManualIndexesListEveryPage(t *testing.T) {
	index, readme := relativeLinks(t, "../docs/README.md"), relativeLinks(t, "../README.md")
	for _, page := range manualPages(t) {
		name := filepath.Base(page)
		if name != "README.md" && !slices.Contains(index, name) {
			t.Errorf("docs/README.md does not list %s", name)
		}
		if !slices.Contains(readme, "docs/"+name) {
			t.Errorf("README.md does not list docs/%s", name)
		}
	}
}

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, _ := filepath.Glob("../docs/*.md") // the pattern is well formed
	if len(pages) == 0 {
		t.Fatal("docs has no pages")
	}
	return pages
}

// pageProse returns a page without its code blocks.
func pageProse(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	return codeFence.ReplaceAllString(string(text), "")
}

// relativeLinks returns the targets of a page's links and images, except those with a URL scheme.
func relativeLinks(t *testing.T, page string) (links []string) {
	t.Helper()
	for _, match := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(pageProse(t, page), ""), -1) {
		if !strings.Contains(match[1], ":") {
			links = append(links, match[1])
		}
	}
	return links
}

// headingAnchors returns the anchors that GitHub gives a page's headings: lower case,
// without punctuation, with hyphens for spaces, and numbered where a heading repeats.
func headingAnchors(t *testing.T, page string) map[string]bool {
	t.Helper()
	anchors := map[string]bool{}
	for _, match := range markdownHeading.FindAllStringSubmatch(pageProse(t, page), -1) {
		title := strings.ToLower(markdownLink.ReplaceAllString(match[1], ""))
		base := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		anchor := base
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", base, n)
		}
		anchors[anchor] = true
	}
	return anchors
}
