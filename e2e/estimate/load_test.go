package estimate

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	tick           = 200 * time.Millisecond
	recordsPerTick = 20
	recordBytes    = 1000
	keys           = 200
)

// load is what the producers of a topic write.
type load struct {
	// zones has a producer each.
	zones []harness.Zone
	// weights are the partitions' rates, in recordsPerTick from each producer.
	weights []int
	codec   kgo.CompressionCodec
}

// record compresses to about a third.
func record(topic string, partition, number, size int) *kgo.Record {
	var value strings.Builder
	for value.Len() < size/2 {
		value.WriteString(rand.Text())
	}
	value.WriteString(strings.Repeat("x", size-value.Len()))
	return &kgo.Record{Topic: topic, Partition: int32(partition), Key: fmt.Append(nil, number%keys), Value: []byte(value.String())}
}

func (l load) options() []kgo.Opt {
	return []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(l.codec), kgo.ProducerBatchMaxBytes(64 << 10)}
}

// start writes until the test ends.
func (l load) start(t *testing.T, cluster *harness.Cluster, topic string) (producers []harness.Client) {
	var running sync.WaitGroup
	for _, zone := range l.zones {
		producer := harness.NewClient(cluster.Bootstrap(), zone, topic)
		producers = append(producers, producer)
		client := producer.Connect(t, l.options()...)
		running.Go(func() {
			for ticks, number := time.Tick(tick), 0; t.Context().Err() == nil; <-ticks {
				var records []*kgo.Record
				for partition, weight := range l.weights {
					for range weight * recordsPerTick {
						records, number = append(records, record(topic, partition, number, recordBytes)), number+1
					}
				}
				if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil && t.Context().Err() == nil {
					t.Errorf("writing from %s: %v", zone, err)
					return
				}
			}
		})
	}
	t.Cleanup(running.Wait)
	return producers
}

// fill writes a backlog, of records twice the size of the later ones.
func (l load) fill(t *testing.T, cluster *harness.Cluster, topic string, recordsEach int) {
	client := cluster.Connect(t, l.options()...)
	for partition := range l.weights {
		var records []*kgo.Record
		for number := range recordsEach {
			records = append(records, record(topic, partition, number, 2*recordBytes))
		}
		harness.Must(t, "writing a backlog", client.ProduceSync(t.Context(), records...).FirstErr())
	}
}

// slow is a consumer that takes a time over each record.
type slow struct{ each time.Duration }

func (slow) String() string { return "slow" }

func (s slow) Consumer(t testing.TB, c harness.Client) harness.ConsumeFunc {
	// Small fetches keep what the brokers send in step with what is worked on.
	consume := harness.FranzGo{Options: []kgo.Opt{kgo.FetchMaxPartitionBytes(64 << 10)}}.Consumer(t, c)
	return func(ctx context.Context, deliver func(harness.Record)) error {
		var due time.Time
		return consume(ctx, func(r harness.Record) {
			if due = due.Add(s.each); time.Since(due) > time.Second {
				due = time.Now()
			}
			time.Sleep(time.Until(due))
			deliver(r)
		})
	}
}
