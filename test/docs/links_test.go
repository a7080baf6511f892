// Package docs checks that every reference to the manual leads to a file and a heading that exist.
package docs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"
)

const (
	repositoryURL = "https://github.com/kubeadm-finalize/kubeadm-finalize"
	index         = "docs/README.md"
	// thisFile is not searched, because it holds broken links on purpose.
	thisFile = "test/docs/links_test.go"
)

var (
	repository = os.DirFS("../..")

	codeSpan = regexp.MustCompile("``.+?``|`[^`]+`")
	heading  = regexp.MustCompile(`^#{1,6}\s+(.*?)[\s#]*$`)
	// markdownLink matches [text](target), the definition "[name]: target", and HTML's href and src.
	markdownLink = regexp.MustCompile(`\]\(<?([^\s)>]+)|^ {0,3}\[[^\]^]+\]:\s+<?([^\s>]+)|\b(?:href|src)="([^"]+)"`)
	linkTarget   = regexp.MustCompile(`\]\([^)]*\)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN_ -]`)
	anyURL       = regexp.MustCompile(`https?://[\w./#%?=&~:+@-]*[\w/]`)
	// ownURL matches a URL of the repository's front page, or of a file or directory on its main branch.
	ownURL = regexp.MustCompile(`^` + regexp.QuoteMeta(repositoryURL) + `(?:/(?:blob|tree|raw)/main/([^#?]*))?/?(?:\?[^#]*)?(#.*)?$`)
	// pageName matches docs/NAME.md, with an #anchor after it or with the words `"Heading" in` before it.
	pageName = regexp.MustCompile(`(?:"([^"]+)" in )?\b(docs/[\w.-]+\.md)(#[\w-]+)?`)
)

// link is one reference to a file of the repository.
type link struct {
	from         string // the file that holds the link
	line         int
	file, anchor string // the target; file is relative to the repository's root
}

func TestLinksLeadSomewhere(t *testing.T) {
	var inMarkdown, elsewhere int
	for _, l := range allLinks(t, repository) {
		if isMarkdown(l.from) {
			inMarkdown++
		} else {
			elsewhere++
		}
		if err := l.check(repository); err != nil {
			t.Errorf("%s:%d: %v", l.from, l.line, err)
		}
	}
	if inMarkdown == 0 || elsewhere == 0 {
		t.Errorf("found %d links in Markdown files and %d in other files, want some of each", inMarkdown, elsewhere)
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	listed := linksIn(index, read(t, repository, index))
	pages, err := fs.Glob(repository, "docs/*.md")
	if err != nil || len(pages) < 2 {
		t.Fatalf("found the pages %q: %v", pages, err)
	}
	for _, page := range pages {
		if page != index && !slices.ContainsFunc(listed, func(l link) bool { return l.file == page }) {
			t.Errorf("%s does not link to %s", index, page)
		}
	}
}

// TestLinksLeadSomewhere checks that the runbooks exist.
func TestEveryAlertHasARunbook(t *testing.T) {
	var rules struct {
		Groups []struct {
			Rules []struct {
				Alert       string            `json:"alert"`
				Annotations map[string]string `json:"annotations"`
			} `json:"rules"`
		} `json:"groups"`
	}
	if err := yaml.Unmarshal([]byte(read(t, repository, "manifests/monitoring/alerts.yaml")), &rules); err != nil {
		t.Fatal(err)
	}
	runbook := regexp.MustCompile(`^` + regexp.QuoteMeta(repositoryURL) + `/blob/main/docs/[\w-]+\.md(#[\w-]+)?$`)
	alerts := 0
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			if rule.Alert == "" { // a recording rule
				continue
			}
			alerts++
			if got := rule.Annotations["runbook_url"]; !runbook.MatchString(got) {
				t.Errorf("%s has the runbook_url %q, want %s/blob/main/docs/PAGE.md", rule.Alert, got, repositoryURL)
			}
		}
	}
	if alerts == 0 {
		t.Error("found no alerts")
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	const page = "# The `run` command\n## Twice\n## Twice\n## A [link](a.md), too\n```sh\n# Comment\n```\n"
	for _, c := range []struct {
		file, text    string
		found, broken int
	}{
		{"docs/b.md", "[x](a.md#the-run-command) [x](a.md#twice-1) [x](a.md#a-link-too) [x](../docs/)", 4, 0},
		{"docs/b.md", "[x](gone.md) [x](a.md#gone) [x](a.md#comment) [x](#twice) [x](../../a.md)", 5, 5},
		{"docs/b.md", "[two\nlines](gone.md) ![x](gone.png) <img src=\"gone.svg\">\n[name]: gone.md", 4, 4},
		{"docs/b.md", "`[x](gone.md)` [x](https://example.com/docs/gone.md)\n  ```\n  [x](gone.md)\n  ```", 0, 0},
		{"README.md", "[x](" + repositoryURL + "/blob/main/docs/gone.md)", 1, 1},
		{"a.go", `// See docs/a.md, docs/a.md#twice and "Twice" in docs/a.md.`, 3, 0},
		{"a.go", `// See docs/gone.md, docs/a.md#gone and "Gone" in docs/a.md.`, 3, 3},
		{"a.service", "Documentation=" + repositoryURL + "/blob/main/docs/a.md#twice.", 1, 0},
		{"a.yaml", repositoryURL + "/blob/main/docs/a.md#gone " + repositoryURL + "/blob/master/docs/a.md", 2, 2},
		{"vendor/a.md", "[x](gone.md)", 0, 0},
	} {
		files := fstest.MapFS{"docs/a.md": {Data: []byte(page)}, c.file: {Data: []byte(c.text)}}
		links := slices.DeleteFunc(allLinks(t, files), func(l link) bool { return l.from != c.file })
		found := len(links)
		broken := len(slices.DeleteFunc(links, func(l link) bool { return l.check(files) == nil }))
		if found != c.found || broken != c.broken {
			t.Errorf("%q: %d of %d links are broken, want %d of %d", c.text, broken, found, c.broken, c.found)
		}
	}
}

// allLinks returns the links in all of the project's text files.
func allLinks(t *testing.T, files fs.FS) (links []link) {
	t.Helper()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "vendor", "bin", "dist"}, name):
			return fs.SkipDir
		case !entry.Type().IsRegular() || name == thisFile:
			return nil
		}
		data, err := fs.ReadFile(files, name)
		if !bytes.ContainsRune(data, 0) {
			links = append(links, linksIn(name, string(data))...)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return links
}

func linksIn(name, text string) (links []link) {
	add := func(line int, target string) {
		file, anchor, _ := strings.Cut(target, "#")
		if decoded, err := url.PathUnescape(file); err == nil {
			file = decoded
		}
		links = append(links, link{name, line + 1, path.Clean(file), anchor})
	}
	for i, line := range strings.Split(text, "\n") {
		for _, address := range anyURL.FindAllString(line, -1) {
			if target, ok := targetOfURL(address); ok {
				add(i, target)
			}
		}
		if isMarkdown(name) || !strings.Contains(line, "docs/") {
			continue
		}
		for _, match := range pageName.FindAllStringSubmatch(anyURL.ReplaceAllString(line, ""), -1) {
			if match[1] != "" {
				match[3] = "#" + anchorOf(match[1])
			}
			add(i, match[2]+match[3])
		}
	}
	if !isMarkdown(name) {
		return links
	}
	for i, line := range proseLines(text) {
		for _, match := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			switch target := strings.Join(match[1:], ""); {
			case strings.Contains(target, ":"): // a URL
			case strings.HasPrefix(target, "#"):
				add(i, name+target)
			case strings.HasPrefix(target, "/"):
				add(i, "."+target)
			default:
				add(i, path.Dir(name)+"/"+target)
			}
		}
	}
	return links
}

// targetOfURL returns the file and #anchor that a URL of this repository shows. It returns false for other sites, and
// for pages that are not files, such as the releases.
func targetOfURL(address string) (target string, ok bool) {
	match := ownURL.FindStringSubmatch(address)
	switch {
	case match == nil:
		// A URL of a page in any other form, such as on another branch, names no file and so fails the check.
		return address, strings.HasPrefix(address, repositoryURL+"/") && strings.Contains(address, ".md")
	case match[1] == "":
		return "README.md" + match[2], true
	}
	return match[1] + match[2], true
}

func (l link) check(files fs.FS) error {
	if _, err := fs.Stat(files, l.file); err != nil {
		return errors.New("there is no file " + l.file)
	}
	if l.anchor == "" || !isMarkdown(l.file) {
		return nil
	}
	text, err := fs.ReadFile(files, l.file)
	if err == nil && !slices.Contains(anchorsIn(string(text)), l.anchor) {
		return fmt.Errorf("%s has no heading for #%s", l.file, l.anchor)
	}
	return err
}

// anchorsIn returns the anchors that GitHub gives to a page's headings. A repeated heading gets -1, -2 and so on.
func anchorsIn(text string) (anchors []string) {
	seen := map[string]int{}
	for _, line := range proseLines(text) {
		match := heading.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		anchor := anchorOf(match[1])
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func anchorOf(title string) string {
	title = notInAnchor.ReplaceAllString(linkTarget.ReplaceAllString(title, ""), "")
	return strings.ReplaceAll(strings.ToLower(title), " ", "-")
}

// proseLines returns the lines of a Markdown file. The lines of fenced code blocks are empty.
func proseLines(text string) []string {
	lines, fence := strings.Split(text, "\n"), ""
	for i, line := range lines {
		line = strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == "" {
				fence = ""
			}
		case strings.HasPrefix(line, "```"), strings.HasPrefix(line, "~~~"):
			fence = strings.TrimSuffix(line, strings.TrimLeft(line, line[:1]))
		default:
			continue
		}
		lines[i] = ""
	}
	return lines
}

func isMarkdown(name string) bool { return path.Ext(name) == ".md" }

func read(t *testing.T, files fs.FS, name string) string {
	t.Helper()
	data, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
