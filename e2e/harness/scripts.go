package harness

import (
	_ "embed"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	//go:embed python/driver.py
	pythonDriverSource string
	//go:embed python/with_confluent_kafka.py
	confluentKafkaSource string
	//go:embed python/with_kafka_python.py
	kafkaPythonSource string
	//go:embed python/with_aiokafka.py
	aiokafkaSource string
	//go:embed node/driver.js
	kafkaJSSource string
)

// A Script is a program in an interpreted language, which lies beside the library that it imports.
type Script struct {
	name        string
	interpreter string
	install     []string // the library's directory follows
	main        string
	files       map[string]string // by name
}

// PythonScript is main, with one release of a PyPI package and further modules (file name to text).
func PythonScript(interpreter, library, version, main string, modules map[string]string) Script {
	files := map[string]string{"main.py": main}
	maps.Copy(files, modules)
	return Script{
		name: library, interpreter: interpreter, main: "main.py", files: files,
		install: []string{interpreter, "-m", "pip", "install", "--quiet", "--only-binary=:all:", library + "==" + version, "--target"},
	}
}

// NodeScript is main, with one release of an npm package.
func NodeScript(library, version, main string) Script {
	return Script{
		name: library, interpreter: "node", main: "main.js", files: map[string]string{"main.js": main},
		install: []string{"npm", "install", "--silent", library + "@" + version, "--prefix"},
	}
}

// Install fetches the library unless it is cached, and returns the command line that runs the script.
func (s Script) Install(t testing.TB) []string {
	t.Helper()
	dir := Cached(t, s.name, slices.Concat(s.install, slices.Sorted(maps.Values(s.files))), func(dir string) {
		Command{Name: "install-" + s.name, Args: append(s.install, dir)}.Output(t)
		for name, source := range s.files {
			WriteFile(t, filepath.Join(dir, name), source)
		}
	})
	return []string{s.interpreter, filepath.Join(dir, s.main)}
}

func python(name, version, source string) Script {
	return PythonScript(Python, name, version, source, map[string]string{"driver.py": pythonDriverSource})
}

// command gives a driver its role, the topic, then key=value settings.
func (s Script) command(t testing.TB, c Client, role string, properties Properties) Command {
	t.Helper()
	return c.Command(t, s.name, slices.Concat(s.Install(t), []string{role, c.Topic}, c.CommonProperties(properties).Pairs())...)
}

func (s Script) consumer(t testing.TB, c Client) ConsumeFunc {
	properties := Properties{"auto.offset.reset": "earliest", "isolation.level": c.IsolationLevel()}
	if c.Group != "" {
		properties["group.id"] = c.Group
	}
	return ConsumeLines(t, s.command(t, c, "consume", properties))
}

func (s Script) producer(t testing.TB, c Client, properties Properties) ProduceFunc {
	if c.TransactionalID != "" {
		properties = properties.With(Properties{"transactional.id": c.TransactionalID})
	}
	return ProduceLines(t, s.command(t, c, "produce", properties))
}

// ConfluentKafka drives a recent librdkafka through Confluent's Python package.
type ConfluentKafka struct{}

func (ConfluentKafka) String() string { return "confluent-kafka" }

func (k ConfluentKafka) script() Script { return python(k.String(), "2.16.2", confluentKafkaSource) }

// Consumer implements Consumer.
func (k ConfluentKafka) Consumer(t testing.TB, c Client) ConsumeFunc {
	return k.script().consumer(t, c)
}

// Producer implements Producer.
func (k ConfluentKafka) Producer(t testing.TB, c Client) ProduceFunc {
	return k.script().producer(t, c, c.acksProperties())
}

// KafkaPython drives kafka-python.
type KafkaPython struct {
	OldVersion string // a release before 3
}

func (k KafkaPython) String() string { return strings.TrimSuffix("kafka-python-"+k.OldVersion, "-") }

func (k KafkaPython) script() Script {
	if k.OldVersion != "" {
		return PythonScript(OldPython, "kafka-python", k.OldVersion, kafkaPythonSource, map[string]string{"driver.py": pythonDriverSource})
	}
	return python("kafka-python", "3.0.13", kafkaPythonSource)
}

// Consumer implements Consumer.
func (k KafkaPython) Consumer(t testing.TB, c Client) ConsumeFunc { return k.script().consumer(t, c) }

// Producer implements Producer.
func (k KafkaPython) Producer(t testing.TB, c Client) ProduceFunc {
	return k.script().producer(t, c, nil)
}

// Aiokafka drives aiokafka.
type Aiokafka struct{}

func (Aiokafka) String() string { return "aiokafka" }

func (a Aiokafka) script() Script { return python(a.String(), "0.15.0", aiokafkaSource) }

// Consumer implements Consumer.
func (a Aiokafka) Consumer(t testing.TB, c Client) ConsumeFunc { return a.script().consumer(t, c) }

// Producer implements Producer.
func (a Aiokafka) Producer(t testing.TB, c Client) ProduceFunc { return a.script().producer(t, c, nil) }

// KafkaJS drives KafkaJS. It can read only in a group, so a client without one gets a group of its own.
type KafkaJS struct{}

func (KafkaJS) String() string { return "kafkajs" }

func (k KafkaJS) script() Script { return NodeScript(k.String(), "2.2.4", kafkaJSSource) }

// Consumer implements Consumer.
func (k KafkaJS) Consumer(t testing.TB, c Client) ConsumeFunc { return k.script().consumer(t, c) }

// Producer implements Producer.
func (k KafkaJS) Producer(t testing.TB, c Client) ProduceFunc { return k.script().producer(t, c, nil) }
