package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const recordBytes = 4 << 10

// A shape is so many topics of so many partitions, whose names share a prefix.
type shape struct{ topics, partitions int }

func topicName(prefix string, i int) string { return fmt.Sprintf("%s-%04d", prefix, i) }

func (s shape) create(t *testing.T, cluster *harness.Cluster) (prefix string) {
	prefix = harness.NewName("topic")
	var names []string
	for i := range s.topics {
		names = append(names, topicName(prefix, i))
	}
	for some := range slices.Chunk(names, 200) {
		created, err := cluster.Admin.CreateTopics(t.Context(), int32(s.partitions), 3, nil, some...)
		harness.Must(t, "creating topics", errors.Join(err, created.Error()))
	}
	harness.Eventually(t, 3*harness.Patience, "every leader serves", func() error {
		ends, err := cluster.Admin.ListEndOffsets(t.Context(), names...)
		return errors.Join(err, ends.Error())
	})
	return prefix
}

// write sends 200 KiB a second, to each partition in turn, and gives the client's id.
func (s *site) write(t *testing.T, layout shape, bootstrap, prefix string) string {
	const tick, recordsPerTick = 200 * time.Millisecond, 10
	settings := harness.NewClient(bootstrap, zone, "")
	client := settings.Connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	record := func(n int) *kgo.Record {
		return &kgo.Record{Topic: topicName(prefix, n%layout.topics), Partition: int32(n % layout.partitions), Value: make([]byte, recordBytes)}
	}
	// It then knows every topic.
	for n := range layout.topics {
		client.Produce(t.Context(), record(n), nil)
	}
	harness.Must(t, "writing", client.Flush(t.Context()))
	go func(ctx context.Context, ticks <-chan time.Time) {
		for n := 0; ctx.Err() == nil; <-ticks {
			if s.held.Load() {
				continue
			}
			for range recordsPerTick {
				client.Produce(ctx, record(n), nil)
				n++
			}
			_ = client.Flush(ctx) // it fails only when the test ends
		}
	}(t.Context(), time.Tick(tick))
	return settings.ID
}

func hasAny(count harness.ByZone) error {
	if count.Total() == 0 {
		return errors.New("there is none yet")
	}
	return nil
}
