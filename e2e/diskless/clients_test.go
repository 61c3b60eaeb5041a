package diskless

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

type library interface {
	harness.Producer
	harness.Consumer
}

// libraries leaves out, under -short, those that need a process for each client.
func libraries(t *testing.T) []library {
	// Two of them hand their callers errors whenever a broker stops, with or without a proxy.
	logError := func(err error) { t.Logf("%.160v", err) }
	inProcess := []library{harness.FranzGo{}, harness.Sarama{OnError: logError}, harness.KafkaGo{OnError: logError}}
	if testing.Short() {
		return inProcess
	}
	return append(inProcess, harness.Java{}, harness.ConfluentKafka{})
}

// blindLibraries are those whose drivers can write with acks=0.
func blindLibraries() []library {
	if testing.Short() {
		return []library{harness.FranzGo{}}
	}
	return []library{harness.FranzGo{}, harness.Java{}, harness.ConfluentKafka{}}
}

const keyedBatch = 12

// keyedFeed is 12 KB/s, which every default partitioner spreads over all partitions.
func keyedFeed() harness.FeedOptions {
	return harness.FeedOptions{Interval: time.Second, BatchSize: keyedBatch, Key: strconv.Itoa}
}

// busyFeed is 120 KB/s.
func busyFeed() harness.FeedOptions {
	return harness.FeedOptions{Interval: 100 * time.Millisecond, BatchSize: 2 * partitions, Partitions: []int32{0, 1, 2, 3, 4, 5}}
}

// A route gives the bootstrap address for a zone's clients.
type route func(harness.Zone) string

func via(bootstrap string) route { return func(harness.Zone) string { return bootstrap } }

func (r route) client(driver fmt.Stringer, zone harness.Zone, topic string) harness.Client {
	c := harness.NewClient(r(zone), zone, topic)
	if _, isKafkaGo := driver.(harness.KafkaGo); isKafkaGo {
		c.ID += " (github.com/segmentio/kafka-go)" // as its own default ends, which AutoMQ looks for
	}
	return c
}

// A flow is one client's writes or reads, requests and responses both, as the brokers' taps count them.
type flow struct {
	name, clientID string
	source         harness.Zone
	meter          *harness.Meter
	key            kmsg.Key
}

func (f flow) bytes() harness.ByZone { return f.meter.Traffic(f.key) }

type writer struct {
	flow
	*harness.Feed
}

type reader struct {
	flow
	*harness.Reader
}

func (b backend) write(t *testing.T, driver harness.Producer, c harness.Client, options harness.FeedOptions) writer {
	name := fmt.Sprintf("%s producer in %s", driver, c.Zone)
	if c.NoAcks {
		name += " with acks=0"
	}
	return writer{flow{name, c.ID, c.Zone, b.Meter(c.ID), kmsg.Produce}, harness.Produce(t, driver, c, options)}
}

func (b backend) read(t *testing.T, driver harness.Consumer, c harness.Client) reader {
	name := fmt.Sprintf("%s consumer in %s", driver, c.Zone)
	return reader{flow{name, c.ID, c.Zone, b.Meter(c.ID), kmsg.Fetch}, harness.Consume(t, driver, c)}
}

// An app is one library's producer and consumer in each of some zones, on a topic of their own.
// Each consumer is a group by itself.
type app struct {
	library library
	writers []writer
	readers []reader
}

type apps []app

func (b backend) startApps(t *testing.T, r route, zones ...harness.Zone) (all apps) {
	for _, l := range libraries(t) {
		a, topic := app{library: l}, b.newTopic(t)
		for _, zone := range zones {
			a.writers = append(a.writers, b.write(t, l, r.client(l, zone, topic), keyedFeed()))
			member := r.client(l, zone, topic)
			member.Group = harness.NewName("group")
			a.readers = append(a.readers, b.read(t, l, member))
		}
		// Dozens of processes that start at once starve the object store. A commit then takes over 5 s, and kafka-go rejoins.
		awaitProgress(t, a.writers...)
		all = append(all, a)
	}
	return all
}

func (all apps) flows() (flows []flow) {
	for _, a := range all {
		for i := range a.writers {
			flows = append(flows, a.writers[i].flow, a.readers[i].flow)
		}
	}
	return flows
}

// catchUp waits until every producer has written more, and every consumer has all that is acknowledged by then.
func (all apps) catchUp(t *testing.T) {
	t.Helper()
	var writers []writer
	for _, a := range all {
		writers = append(writers, a.writers...)
	}
	awaitProgress(t, writers...)
	acknowledged := map[*harness.Feed][]int{}
	for _, w := range writers {
		acknowledged[w.Feed] = w.Acknowledged()
	}
	for _, a := range all {
		for _, r := range a.readers {
			harness.Eventually(t, harness.Patience, "the "+r.name+" catches up", func() error {
				for _, w := range a.writers {
					if lost := missing(w.Feed, acknowledged[w.Feed], r.Records()); len(lost) > 0 {
						return fmt.Errorf("it lacks %d records of the %s, from number %d", len(lost), w.name, lost[0])
					}
				}
				return nil
			})
		}
	}
}

// awaitProgress waits for two more batches of each, since one may have been in flight.
func awaitProgress(t *testing.T, writers ...writer) {
	t.Helper()
	want := make([]int, len(writers))
	for i, w := range writers {
		want[i] = len(w.Acknowledged()) + 2*keyedBatch
	}
	for i, w := range writers {
		w.AwaitProgress(t, want[i]-len(w.Acknowledged()))
	}
}

// missing lists those of a feed's numbers that are not among the records.
func missing(feed *harness.Feed, numbers []int, records []harness.Record) []int {
	seen := map[int]bool{}
	for _, r := range records {
		if number, ok := feed.Number(r.Value); ok {
			seen[number] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(numbers), func(number int) bool { return seen[number] })
}

// repeats counts the records that came before too.
func repeats(records []harness.Record) int {
	distinct := map[string]bool{}
	for _, r := range records {
		distinct[r.Value] = true
	}
	return len(records) - len(distinct)
}

// rewinds says where a consumer went back.
func rewinds(records []harness.Record) (found []string) {
	last := map[int32]int64{}
	for _, r := range records {
		if before, seen := last[r.Partition]; seen && r.Offset <= before {
			found = append(found, fmt.Sprintf("partition %d from offset %d to %d;", r.Partition, before, r.Offset))
		}
		last[r.Partition] = r.Offset
	}
	return found
}
