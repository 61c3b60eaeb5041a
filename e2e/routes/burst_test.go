package routes

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// testBurst commits one large transaction while its consumers are quiet, and so at their leaders.
func (s site) testBurst(t *testing.T) {
	const partitions, records = 6, 24_000
	topic, meters := s.CreateTopic(t, s.Spread(partitions)...), map[string]*harness.Meter{}
	var readers []*harness.Reader
	for _, driver := range []harness.Consumer{harness.Java{}, harness.FranzGo{}, harness.Kcat{SystemLibrary: true}, harness.KafkaGo{}} {
		client := harness.NewClient(s.proxy.Bootstrap(), zone, topic)
		client.ReadCommitted = true
		readers, meters[driver.String()] = append(readers, harness.Consume(t, driver, client)), s.Meter(client.ID)
	}
	for name, meter := range meters {
		harness.Eventually(t, harness.Patience, name+" waits at its leaders", func() error {
			if fetches := meter.Requests(kmsg.Fetch); fetches[harness.ZoneB] < 2 || fetches[harness.ZoneC] < 2 {
				return fmt.Errorf("it has sent %v", fetches)
			}
			return nil
		})
	}
	producer := harness.NewClient(s.Bootstrap(), zone, topic)
	producer.TransactionalID = harness.NewName("transaction")
	feed := harness.Produce(t, harness.FranzGo{Options: []kgo.Opt{kgo.ProducerBatchMaxBytes(16 << 10)}}, producer, harness.FeedOptions{
		Partitions: partitionsUpTo(partitions), Limit: records, BatchSize: records, Interval: time.Millisecond,
	})
	feed.Wait(t)
	for _, reader := range readers {
		feed.Verify(t, reader)
	}
	for name, meter := range meters {
		t.Run(name, func(t *testing.T) { meter.Reads().RequireLocal(t, zone) })
	}
}
