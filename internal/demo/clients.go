package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A producer writes about a megabyte a second.
const (
	recordBytes    = 1024
	recordsPerTick = 20
	tick           = 20 * time.Millisecond
)

// role describes one client.
type role struct {
	id string
	// key is kmsg.Produce or kmsg.Fetch.
	key   kmsg.Key
	topic string
	in    zone
	// via is the zone of the proxy that the client uses, or nil if it connects directly.
	via  *zone
	opts []kgo.Opt
}

// client is a running franz-go client.
type client struct {
	role
	kafka *kgo.Client
	// records counts those that were acknowledged, or read.
	records atomic.Int64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// start runs a client until it is closed. Its faults go to fail.
func (s *stage) start(r role, fail func(error)) (*client, error) {
	opts := append([]kgo.Opt{kgo.ClientID(r.id), kgo.Dialer(s.network.Dialer(s.newHost(r.in))), kgo.ProducerBatchCompression(kgo.NoCompression())}, r.opts...)
	if r.via == nil {
		opts = append(opts, kgo.SeedBrokers(s.cluster.Addrs()...))
	} else {
		opts = append(opts, kgo.SeedBrokers(r.via.proxy.Addr().String()))
	}
	work := (*client).produce
	if r.key == kmsg.Fetch {
		opts, work = append(opts, kgo.ConsumeTopics(r.topic)), (*client).consume
	} else {
		opts = append(opts, kgo.Rack(localRack), kgo.RackAwarePartitioning())
	}
	kafka, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &client{role: r, kafka: kafka, stop: stop}
	c.running.Go(func() {
		work(c, ctx, func(err error) { fail(fmt.Errorf("client %s: %w", r.id, err)) })
	})
	return c, nil
}

func (c *client) produce(ctx context.Context, fail func(error)) {
	value := make([]byte, recordBytes)
	acknowledge := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
			return
		}
		c.records.Add(1)
	}
	for sleep(ctx, tick) == nil {
		for range recordsPerTick {
			record := &kgo.Record{Topic: c.topic, Value: value}
			if c.topic == keyedTopic {
				record.Key = strconv.AppendUint(nil, rand.Uint64(), 10)
			}
			// A record that is on its way must outlive ctx, so that it is counted.
			c.kafka.TryProduce(context.WithoutCancel(ctx), record, acknowledge)
		}
	}
}

func (c *client) consume(ctx context.Context, fail func(error)) {
	next := map[int32]int64{}
	for {
		fetches := c.kafka.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		if err := fetches.Err(); err != nil {
			fail(err)
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset != next[r.Partition] {
				fail(fmt.Errorf("partition %d gave offset %d in place of %d", r.Partition, r.Offset, next[r.Partition]))
			}
			next[r.Partition] = r.Offset + 1
			c.records.Add(1)
		})
	}
}

// halt ends the client's work, and leaves its connections open.
func (c *client) halt() {
	c.stop()
	c.running.Wait()
}

func (c *client) close() {
	c.halt()
	c.kafka.Close()
}
