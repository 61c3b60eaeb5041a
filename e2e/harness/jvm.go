package harness

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// SimpleLogger is the logging backend that JVM configures. It binds to SLF4J 1.7, which Kafka uses.
const SimpleLogger = "org.slf4j:slf4j-simple:1.7.36"

// KafkaVersion is the release that runs unless a test names another.
func KafkaVersion() string { return cmp.Or(os.Getenv("E2E_KAFKA_VERSION"), "4.4.0") }

// Jars fetches Maven artifacts (group:artifact:version) with their dependencies and returns a class path.
func Jars(t testing.TB, artifacts ...string) string {
	t.Helper()
	dir := Cached(t, "jars", artifacts, func(dir string) {
		pom := WriteFile(t, filepath.Join(dir, "pom.xml"), pomFor(t, artifacts))
		Command{Name: "mvn", Args: []string{
			"mvn", "--batch-mode", "--quiet", "--file", pom,
			"org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies",
			"-DincludeScope=runtime", "-Dmdep.prependGroupId=true", "-DoutputDirectory=" + dir,
		}}.Output(t)
	})
	return filepath.Join(dir, "*")
}

func pomFor(t testing.TB, artifacts []string) string {
	t.Helper()
	var dependencies strings.Builder
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		if len(parts) != 3 {
			t.Fatalf("artifact %q: want group:artifact:version", artifact)
		}
		fmt.Fprintf(&dependencies,
			"<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			parts[0], parts[1], parts[2])
	}
	return `<project><modelVersion>4.0.0</modelVersion>
<groupId>zoneproxy</groupId><artifactId>e2e</artifactId><version>0</version>
<dependencies>` + dependencies.String() + `</dependencies></project>`
}

// KafkaJars is the class path of a release's broker and tools.
func KafkaJars(t testing.TB, version string) string {
	t.Helper()
	// The logger comes first because the tools of 3.x bring another.
	return Jars(t, SimpleLogger) + ":" +
		Jars(t, "org.apache.kafka:kafka_2.13:"+version, "org.apache.kafka:kafka-tools:"+version)
}

// CompileJava compiles sources (class name to text) and returns classPath with the classes added.
func CompileJava(t testing.TB, classPath string, sources map[string]string) string {
	t.Helper()
	classes := slices.Sorted(maps.Keys(sources))
	inputs := []string{classPath}
	for _, class := range classes {
		inputs = append(inputs, class, sources[class])
	}
	dir := Cached(t, "classes", inputs, func(dir string) {
		// OnOldJava must be able to run the classes.
		args := []string{"javac", "--release", "17", "-proc:none", "-cp", classPath, "-d", dir}
		for _, class := range classes {
			args = append(args, WriteFile(t, filepath.Join(dir, class+".java"), sources[class]))
		}
		Command{Name: "javac", Args: args}.Output(t)
	})
	return dir + ":" + classPath
}

// JVM is a java command line tuned for a quick start on few cores. Options, the main class and its
// arguments follow. E2E_JAVA_LOG sets the log level.
func JVM(classPath string, heapMiB int, args ...string) []string {
	return append([]string{
		"java", fmt.Sprintf("-Xmx%dm", heapMiB), fmt.Sprintf("-Xms%dm", heapMiB/2),
		"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:MetaspaceSize=96m",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-XX:-PrintWarnings",
		"-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=" + cmp.Or(os.Getenv("E2E_JAVA_LOG"), "warn"),
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaConfig=error",
		"-cp", classPath,
	}, args...)
}

// Properties are settings in Kafka's own names.
type Properties map[string]string

// With returns a copy in which overrides win.
func (p Properties) With(overrides Properties) Properties {
	merged := Properties{}
	maps.Copy(merged, p)
	maps.Copy(merged, overrides)
	return merged
}

// Pairs lists the settings as key=value, sorted.
func (p Properties) Pairs() []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, key+"="+p[key])
	}
	return pairs
}

// File writes a properties file and returns its path.
func (p Properties) File(t testing.TB) string {
	t.Helper()
	return WriteFile(t, filepath.Join(t.TempDir(), "kafka.properties"), strings.Join(p.Pairs(), "\n"))
}
