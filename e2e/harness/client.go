package harness

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

//go:embed bind/source.c
var bindSource string

// A Client is what a driver needs to know to run one consumer or producer.
// Consumers start at the earliest offset, and go back there if they are reset.
type Client struct {
	Bootstrap       string
	Zone            Zone   // sets only the source address
	Topic           string // for Java's consumer with no group, a final * stands for any text
	ID              string
	Rack            string
	Group           string // "" to read every partition without a group
	ReadCommitted   bool
	MetadataMaxAge  time.Duration // 0 for the library's default
	TransactionalID string
	NoAcks          bool       // acks=0, for Java, franz-go and librdkafka: a record counts as acknowledged once it is sent
	Properties      Properties // in the library's own names, for drivers that run a process

	Prefix []string // of the command line, for drivers that run a process
	Dial   DialFunc // replaces the zone's dialer, for drivers in Go
}

// NewClient returns a client with an ID of its own.
func NewClient(bootstrap string, zone Zone, topic string) Client {
	return Client{Bootstrap: bootstrap, Zone: zone, Topic: topic, ID: NewName("client")}
}

// A Consumer drives one library's consumer.
type Consumer interface {
	fmt.Stringer
	// Consumer prepares a client. The function that it returns reads until ctx ends, on another goroutine.
	Consumer(t testing.TB, c Client) ConsumeFunc
}

// A ConsumeFunc delivers each record in turn. It returns an error if the library gives up.
type ConsumeFunc func(ctx context.Context, deliver func(Record)) error

// A Producer drives one library's producer, idempotent if the library can be.
type Producer interface {
	fmt.Stringer
	// Producer prepares a client. The function that it returns runs on another goroutine.
	Producer(t testing.TB, c Client) ProduceFunc
}

// A ProduceFunc sends batches until the channel closes, and then flushes. It reports the value of each record
// that the broker acknowledged (for a transactional client, each committed one).
type ProduceFunc func(ctx context.Context, batches <-chan Batch, acknowledged func(value string)) error

// A Batch is sent at one time. For a transactional client it is one transaction.
type Batch struct {
	Messages []Message
	Abort    bool
}

// A Message is a record to send. Its key and value hold no white space.
type Message struct {
	Partition int32  // or AnyPartition
	Key       string // "" for none
	Value     string
}

// AnyPartition leaves the choice to the library's default partitioner.
const AnyPartition = -1

// A Record is what a consumer delivered.
type Record struct {
	Partition int32
	Offset    int64
	Value     string
}

// Command runs a dynamically linked program as this client: behind its prefix, and from its zone's address.
// A JVM must prefer IPv4, as those of JVM do.
func (c Client) Command(t testing.TB, name string, args ...string) Command {
	t.Helper()
	dir := Cached(t, "bind", []string{bindSource}, func(dir string) {
		source := WriteFile(t, filepath.Join(dir, "source.c"), bindSource)
		Command{Name: "cc", Args: []string{"cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "source.so"), source, "-ldl"}}.Output(t)
	})
	return Command{
		Name: name,
		Args: Place{Prefix: c.Prefix}.command(args),
		Env:  []string{"LD_PRELOAD=" + filepath.Join(dir, "source.so"), "E2E_SOURCE=" + c.Zone.Source()},
	}
}

// CommonProperties are the settings that Java and librdkafka name alike, with c.Properties laid over extra.
func (c Client) CommonProperties(extra Properties) Properties {
	properties := Properties{"bootstrap.servers": c.Bootstrap, "client.id": c.ID}
	if c.Rack != "" {
		properties["client.rack"] = c.Rack
	}
	if c.MetadataMaxAge != 0 {
		properties["metadata.max.age.ms"] = strconv.FormatInt(c.MetadataMaxAge.Milliseconds(), 10)
	}
	return properties.With(extra).With(c.Properties)
}

// acksProperties make a producer of Java or librdkafka idempotent, unless it is to have no acks.
func (c Client) acksProperties() Properties {
	if c.NoAcks {
		return Properties{"enable.idempotence": "false", "acks": "0"}
	}
	return Properties{"enable.idempotence": "true", "acks": "all"}
}

// IsolationLevel is the value of isolation.level.
func (c Client) IsolationLevel() string {
	if c.ReadCommitted {
		return "read_committed"
	}
	return "read_uncommitted"
}

// ConsumeLines runs a consumer that prints "PARTITION OFFSET VALUE" for each record and ends on SIGTERM.
func ConsumeLines(t testing.TB, command Command) ConsumeFunc {
	return func(ctx context.Context, deliver func(Record)) error {
		command.OnLine = func(line string) {
			var r Record
			if _, err := fmt.Sscan(line, &r.Partition, &r.Offset, &r.Value); err != nil {
				t.Errorf("%s printed %.200q: %v", command.Name, line, err)
				return
			}
			deliver(r)
		}
		return command.Run(ctx, t)
	}
}

// ProduceLines runs a producer that reads "PARTITION KEY VALUE" lines (the key "-" is none), with "commit" or
// "abort" after each batch. It prints each acknowledged value, and flushes and exits at the end of its input.
func ProduceLines(t testing.TB, command Command) ProduceFunc {
	return func(ctx context.Context, batches <-chan Batch, acknowledged func(string)) error {
		command.OnLine = acknowledged
		return pipeBatches(ctx, t, command, batches, func(stdin io.Writer, batch Batch) {
			for _, m := range batch.Messages {
				fmt.Fprintln(stdin, m.Partition, cmp.Or(m.Key, "-"), m.Value)
			}
			if batch.Abort {
				fmt.Fprintln(stdin, "abort")
			} else {
				fmt.Fprintln(stdin, "commit")
			}
		})
	}
}

func pipeBatches(ctx context.Context, t testing.TB, command Command, batches <-chan Batch, write func(io.Writer, Batch)) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	go func() {
		defer writer.Close()
		for batch := range batches {
			write(writer, batch)
		}
	}()
	command.Stdin = reader
	return command.Run(ctx, t)
}

// carriesOn reports an error to a driver's OnError, if it has one, and then waits a little.
func carriesOn(ctx context.Context, onError func(error), err error) bool {
	if onError == nil || ctx.Err() != nil {
		return false
	}
	onError(err)
	time.Sleep(100 * time.Millisecond)
	return true
}

func (c Client) seeds() []string { return strings.Split(c.Bootstrap, ",") }
