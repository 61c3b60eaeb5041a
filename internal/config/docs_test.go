package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var update = flag.Bool("update", false, "write the generated parts of the docs and the chart")

const (
	docsDir       = "../../docs"
	generatedMark = "<!-- Written by: go test ./internal/config -run Reference -update -->\n"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

// codeWords finds what Markdown must show as code: flags, templates, rules and pairs.
var codeWords = regexp.MustCompile(`--[a-z-]+[a-z]|[^\s(]*[{<=\[][^\s]*[^\s.,;]`)

func markdown(help string) string { return codeWords.ReplaceAllString(help, "`$0`") }

func settingsReference() string {
	var b strings.Builder
	for _, g := range new(options).groups() {
		fmt.Fprintf(&b, "\n### %s\n\n| Setting | Default | Reloads | Meaning |\n|---|---|---|---|\n", g.title)
		for _, s := range g.settings {
			var fallback, reloads string
			if s.fallback != "" {
				fallback = "`" + s.fallback + "`"
			}
			if s.reloads {
				reloads = "yes"
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", strings.TrimSpace(s.name+" "+s.value.placeholder), fallback, reloads, markdown(s.description()))
		}
	}
	return b.String()
}

func refusedReference() string {
	flagsByAdvice := map[string][]string{}
	for _, name := range refusedFlagNames() {
		instead := refusedFlags()[name]
		flagsByAdvice[instead] = append(flagsByAdvice[instead], "`--"+name+"`")
	}
	var rows []string
	for instead, names := range flagsByAdvice {
		rows = append(rows, fmt.Sprintf("| %s | %s |\n", strings.Join(names, ", "), markdown(instead)))
	}
	slices.Sort(rows)
	return "\n| Flags | Instead |\n|---|---|\n" + strings.Join(rows, "")
}

func TestReferencesMatchTheDeclarations(t *testing.T) {
	for name, want := range map[string]string{"configuration.md": settingsReference(), "migrating.md": refusedReference()} {
		keepGenerated(t, filepath.Join(docsDir, name), generatedMark, want)
	}
}

// keepGenerated checks what follows the mark in a file, or with -update writes it.
func keepGenerated(t *testing.T, path, mark, want string) {
	t.Helper()
	kept, got, _ := strings.Cut(readPage(t, path), mark)
	if *update {
		write(t, path, kept+mark+want)
	} else if got != want {
		t.Errorf("%s is out of date: %s", path, updateCommand)
	}
}

var (
	exampleFile    = regexp.MustCompile("(?s)```yaml\n(# zoneproxy.yaml\n.*?)```")
	exampleCommand = regexp.MustCompile(`(?m)^[ \t]*(?:\$ )?(?:zoneproxy|go run \./cmd/zoneproxy) +(?:server|check) +(-(?:\\\n|'[^'\n]*'|[^\n#|])*)`)
	shellWord      = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"\\])+`)
)

// checkExample makes the checks of Load that need none of the files that an example names.
func checkExample(args []string, file string) error {
	cmd := &cobra.Command{}
	flags := ServerFlags(cmd)
	flags.variables = nil
	cmd.Flags().Bool("json", false, "check's own flag")
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return err
	}
	partial := flags.path != ""
	flags.path = file
	o, err := flags.options()
	if err != nil || partial {
		return err
	}
	if err := o.checkNeeds(); err != nil {
		return err
	}
	p, err := o.proxyConfig()
	if err != nil {
		return err
	}
	return o.checkExposure(p)
}

func TestExamplesInTheDocsAreValid(t *testing.T) {
	pages := map[string]string{}
	for _, pattern := range []string{docsDir + "/*.md", "../../README.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			pages[path] = readPage(t, path)
		}
	}
	var files, commands int
	for _, path := range slices.Sorted(maps.Keys(pages)) {
		for _, m := range exampleFile.FindAllStringSubmatch(pages[path], -1) {
			files++
			if err := checkExample(nil, write(t, filepath.Join(t.TempDir(), "zoneproxy.yaml"), m[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		for _, m := range exampleCommand.FindAllStringSubmatch(pages[path], -1) {
			commands++
			command, _, _ := strings.Cut(m[1], " 2> ")
			args := shellWord.FindAllString(command, -1)
			for i, arg := range args {
				args[i] = strings.NewReplacer(`'`, "", `"`, "").Replace(arg)
			}
			if err := checkExample(args, ""); err != nil {
				t.Errorf("%s: %s: %v", path, m[0], err)
			}
		}
	}
	if files == 0 || commands == 0 {
		t.Errorf("found %d example files and %d commands", files, commands)
	}
}

func TestFlagsNamedInThesePagesExist(t *testing.T) {
	known := slices.Concat(namesOf(declared()), refusedFlagNames(), []string{configFlag, "help", "client-id", "rack", "broker-racks", "racks", "plain", "filters", "output"})
	for _, name := range []string{"configuration.md", "zones.md", "security.md", "migrating.md"} {
		for _, m := range regexp.MustCompile(`--([a-z][a-z0-9-]*)`).FindAllStringSubmatch(readPage(t, filepath.Join(docsDir, name)), -1) {
			if !slices.Contains(known, m[1]) {
				t.Errorf("%s names --%s", name, m[1])
			}
		}
	}
}
