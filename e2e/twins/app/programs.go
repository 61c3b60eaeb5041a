package app

import (
	"cmp"
	"embed"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

//go:embed java python/*.py node golang
var sources embed.FS

// A program installs a library's application and returns its command line, up to the topic.
type program func(t testing.TB, l Library) []string

func source(t testing.TB, name string) string {
	t.Helper()
	text, err := sources.ReadFile(name)
	harness.Must(t, "reading an application", err)
	return string(text)
}

func javaProgram(t testing.TB, l Library) []string {
	t.Helper()
	release := harness.Java{Version: l.Version}
	return release.JVM(release.Compile(t, "App", source(t, "java/App.java")), "App")
}

func pythonProgram(main string) program {
	return func(t testing.TB, l Library) []string {
		t.Helper()
		modules := map[string]string{"script.py": source(t, "python/script.py"), "pure.py": source(t, "python/pure.py")}
		return harness.PythonScript(cmp.Or(l.python, harness.Python), l.Name, l.Version, source(t, "python/"+main), modules).Install(t)
	}
}

func nodeProgram(t testing.TB, l Library) []string {
	t.Helper()
	return harness.NodeScript(l.Name, l.Version, source(t, "node/app.js")).Install(t)
}

// goProgram builds a directory of golang in a module of its own, which can have any release of the
// library. Unlike a test binary, such a program reports that release in ApiVersions.
func goProgram(directory, module, tags string) program {
	const (
		ownModule = "github.com/zoneproxy/zoneproxy/e2e/twins/app/golang"
		scram     = "github.com/xdg-go/scram@v1.4.1"
	)
	return func(t testing.TB, l Library) []string {
		t.Helper()
		release := module + "@v" + l.Version
		inputs := []string{release, scram, tags}
		for _, used := range []string{"script", directory} {
			names, err := fs.Glob(sources, path.Join("golang", used, "*"))
			harness.Must(t, "listing an application", err)
			for _, name := range names {
				inputs = append(inputs, source(t, name))
			}
		}
		dir := harness.Cached(t, l.Name, inputs, func(dir string) {
			harness.Must(t, "writing an application", os.CopyFS(dir, sources))
			for _, args := range [][]string{
				{"mod", "init", ownModule},
				{"get", release, scram},
				{"build", "-mod=mod", "-buildvcs=false", "-tags=" + tags, "-o", filepath.Join(dir, l.Name), "./" + directory},
			} {
				args = append([]string{"go", "-C", filepath.Join(dir, "golang")}, args...)
				harness.Command{Name: "build-" + l.String(), Args: args, Env: []string{"GOWORK=off"}}.Output(t)
			}
		})
		return []string{filepath.Join(dir, l.Name)}
	}
}
