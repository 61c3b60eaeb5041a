package harness

import (
	"cmp"
	_ "embed"
	"path/filepath"
	"slices"
	"testing"
)

//go:embed java/Node.java
var nodeSource string

// An Install is an unpacked release of a fork of Kafka.
type Install struct {
	Home       string   // holds libs/*.jar
	HeapMiB    int      // of each node; default 384
	JVMOptions []string // such as --add-opens
	Env        []string // added to each node's environment
}

// A nodeRuntime is what a cluster's nodes run on.
type nodeRuntime struct {
	Install
	classPath string
}

func newNodeRuntime(t testing.TB, options ClusterOptions) nodeRuntime {
	t.Helper()
	var r nodeRuntime
	if options.Install == nil {
		r.classPath = KafkaJars(t, options.Version)
	} else {
		r.Install = *options.Install
		r.classPath = Jars(t, SimpleLogger) + ":" + r.jars(t)
	}
	r.classPath = CompileJava(t, r.classPath, map[string]string{"Node": nodeSource})
	return r
}

func (i Install) jars(t testing.TB) string {
	t.Helper()
	jars := filepath.Join(i.Home, "libs", "*")
	if found, _ := filepath.Glob(jars + ".jar"); len(found) == 0 || !filepath.IsAbs(i.Home) {
		t.Fatalf("%q is not an install: want the absolute path of a directory that holds libs/*.jar", i.Home)
	}
	return jars
}

func (r nodeRuntime) command(args []string) []string {
	return JVM(r.classPath, cmp.Or(r.HeapMiB, 384), slices.Concat(r.JVMOptions, []string{"Node"}, args)...)
}
