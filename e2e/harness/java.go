package harness

import (
	"cmp"
	_ "embed"
	"strings"
	"testing"
)

var (
	//go:embed java/Driver.java
	driverSource string
	//go:embed java/Consume.java
	consumeSource string
	//go:embed java/Produce.java
	produceSource string
	//go:embed java/Share.java
	shareSource string
)

// A GroupProtocol is one of the Java client's ways to share a topic.
type GroupProtocol string

const (
	Classic GroupProtocol = ""
	KIP848  GroupProtocol = "consumer"
	Share   GroupProtocol = "share" // needs Client.Group
)

// Java drives Apache Kafka's own client.
type Java struct {
	Version  string // default KafkaVersion()
	Protocol GroupProtocol
	Plugin   string // a further Maven artifact for the class path
}

func (j Java) String() string {
	return strings.Join(strings.Fields("java "+j.Version+" "+string(j.Protocol)), "-")
}

// Compile builds a class against this release and java/Driver.java, and returns the class path.
func (j Java) Compile(t testing.TB, class, source string) string {
	t.Helper()
	jars := Jars(t, "org.apache.kafka:kafka-clients:"+cmp.Or(j.Version, KafkaVersion()), SimpleLogger)
	return CompileJava(t, jars, map[string]string{"Driver": driverSource, class: source})
}

// JVM is the command line for a small program on this release.
func (j Java) JVM(classPath string, args ...string) []string {
	command := JVM(classPath, 96, args...)
	if j.Version != "" && j.Version < "4" {
		return OnOldJava(command)
	}
	return command
}

func (j Java) command(t testing.TB, c Client, class, source string, properties Properties) Command {
	t.Helper()
	classPath := j.Compile(t, class, source)
	if j.Plugin != "" {
		classPath += ":" + Jars(t, j.Plugin)
	}
	return c.Command(t, j.String(), j.JVM(classPath, append([]string{class, c.Topic}, c.CommonProperties(properties).Pairs()...)...)...)
}

// Consumer implements Consumer.
func (j Java) Consumer(t testing.TB, c Client) ConsumeFunc {
	if j.Protocol == Share {
		return ConsumeLines(t, j.command(t, c, "Share", shareSource, Properties{"group.id": c.Group}))
	}
	properties := Properties{"auto.offset.reset": "earliest", "isolation.level": c.IsolationLevel()}
	if c.Group != "" {
		properties["group.id"] = c.Group
	}
	if j.Protocol == KIP848 {
		properties["group.protocol"] = string(KIP848)
	}
	return ConsumeLines(t, j.command(t, c, "Consume", consumeSource, properties))
}

// Producer implements Producer.
func (j Java) Producer(t testing.TB, c Client) ProduceFunc {
	properties := c.acksProperties()
	if c.TransactionalID != "" {
		properties["transactional.id"] = c.TransactionalID
	}
	return ProduceLines(t, j.command(t, c, "Produce", produceSource, properties))
}

// Tool runs one of Kafka's command-line tools as this client and returns its output. The class is
// relative to org.apache.kafka.tools, such as TopicCommand or consumer.group.ConsumerGroupCommand.
func (c Client) Tool(t testing.TB, class string, args ...string) string {
	t.Helper()
	connection := []string{
		"org.apache.kafka.tools." + class,
		"--bootstrap-server", c.Bootstrap, "--command-config", c.CommonProperties(nil).File(t),
	}
	return c.Command(t, class, JVM(KafkaJars(t, KafkaVersion()), 96, append(connection, args...)...)...).Output(t)
}
