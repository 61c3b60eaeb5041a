package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
)

// Old releases of libraries are tested on purpose, and need the runtimes of their day.
const (
	Python = "python3"
	// OldPython is the newest that has wheels of confluent-kafka 2.0, and can import kafka-python 2.0.
	OldPython = "python3.11"
)

// OnOldJava moves a JVM command line to Java 17. From Java 23, the SASL code of Kafka before 3.9.1 throws.
func OnOldJava(command []string) []string {
	home := cmp.Or(os.Getenv("E2E_JAVA_17_HOME"), "/usr/lib/jvm/java-17-openjdk-"+runtime.GOARCH)
	return append([]string{filepath.Join(home, "bin", "java")}, command[1:]...)
}
