package fleet

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchWait is the Java client's default.
	fetchWait = 500 * time.Millisecond
	// A producer writes this much a second for each broker, so that each of a consumer's connections is busy.
	recordBytes = 16 << 10
)

// Consume reads every partition until ctx ends. Its error is the client's first.
func (c *Cluster) Consume(ctx context.Context, bootstrap, id string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(bootstrap), kgo.ClientID(id), kgo.DisableClientMetrics(),
		kgo.ConsumeTopics(c.topics...), kgo.FetchMaxWait(fetchWait))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		if err := client.PollFetches(ctx).Err(); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Produce writes to each partition in turn until ctx ends, one record in each request.
func (c *Cluster) Produce(ctx context.Context, bootstrap, id string) error {
	// An idempotent write that is in flight would outlast ctx, and the proxy.
	client, err := kgo.NewClient(kgo.SeedBrokers(bootstrap), kgo.ClientID(id), kgo.DisableClientMetrics(), kgo.ProducerLinger(0), kgo.DisableIdempotentWrite(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	record := func(n int, value []byte) *kgo.Record {
		return &kgo.Record{Topic: c.topics[n%c.Topics], Partition: int32(n % c.Partitions), Value: value}
	}
	// It then knows every topic.
	first := make([]*kgo.Record, c.Topics)
	for n := range first {
		first[n] = record(n, nil)
	}
	err = client.ProduceSync(ctx, first...).FirstErr()
	value, start := make([]byte, recordBytes), time.Now()
	for n := 0; err == nil; n++ {
		time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / time.Duration(c.Brokers))))
		err = client.ProduceSync(ctx, record(n, value)).FirstErr()
		c.countWrite(id)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
