package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// Kcat drives librdkafka through kcat. Its producer cannot choose partitions or use transactions,
// and reports its acknowledgements only when it ends.
type Kcat struct {
	// SystemLibrary runs kcat on the librdkafka that it was installed with, in place of a current one.
	SystemLibrary bool
}

func (k Kcat) String() string {
	if k.SystemLibrary {
		return "kcat-system"
	}
	return "kcat"
}

// Command runs kcat as this client, with further properties and arguments.
func (k Kcat) Command(t testing.TB, c Client, properties Properties, mode ...string) Command {
	t.Helper()
	args := []string{"kcat", "-b", c.Bootstrap}
	for _, pair := range c.CommonProperties(properties).Pairs() {
		args = append(args, "-X", pair)
	}
	command := c.Command(t, k.String(), append(args, mode...)...)
	if !k.SystemLibrary {
		command.Env = append(command.Env, "LD_LIBRARY_PATH="+currentLibrdkafka(t))
	}
	return command
}

// currentLibrdkafka returns a directory with the shared library from Confluent's Python wheel.
func currentLibrdkafka(t testing.TB) string {
	t.Helper()
	const wheel, libraries = "confluent-kafka==2.16.2", "confluent_kafka.libs"
	dir := Cached(t, "librdkafka", []string{wheel}, func(dir string) {
		install := []string{Python, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target", dir, wheel}
		Command{Name: "install-librdkafka", Args: install}.Output(t)
		// The wheel puts a hash in the library's name.
		found, _ := filepath.Glob(filepath.Join(dir, libraries, "librdkafka-*.so.1"))
		if len(found) != 1 {
			t.Fatalf("%s holds %q, want one librdkafka", wheel, found)
		}
		Must(t, "naming librdkafka", os.Symlink(found[0], filepath.Join(dir, libraries, "librdkafka.so.1")))
	})
	return filepath.Join(dir, libraries)
}

// Consumer implements Consumer.
func (k Kcat) Consumer(t testing.TB, c Client) ConsumeFunc {
	// -u leaves output unbuffered, and -E carries on when all connections are down, as the library does.
	mode := []string{"-u", "-E", "-f", `%p %o %s\n`}
	if c.Group == "" {
		mode = append(mode, "-C", "-t", c.Topic, "-o", "beginning")
	} else {
		mode = append(mode, "-G", c.Group, c.Topic)
	}
	return ConsumeLines(t, k.Command(t, c, Properties{"auto.offset.reset": "earliest", "isolation.level": c.IsolationLevel()}, mode...))
}

// Producer implements Producer.
func (k Kcat) Producer(t testing.TB, c Client) ProduceFunc {
	command := k.Command(t, c, c.acksProperties(), "-P", "-E", "-t", c.Topic, "-K", " ")
	return func(ctx context.Context, batches <-chan Batch, acknowledged func(string)) error {
		sent := make(chan []string, 1)
		sent <- nil
		err := pipeBatches(ctx, t, command, batches, func(stdin io.Writer, batch Batch) {
			values := <-sent
			for _, m := range batch.Messages {
				if m.Key != "" {
					fmt.Fprint(stdin, m.Key, " ")
				}
				fmt.Fprintln(stdin, m.Value)
				values = append(values, m.Value)
			}
			sent <- values
		})
		if err != nil || ctx.Err() != nil {
			return err
		}
		// kcat exits with success only if every record was acknowledged.
		for _, value := range <-sent {
			acknowledged(value)
		}
		return nil
	}
}
