// Package producers tests what keeps writes local on real Kafka: local-rack, keyless
// topics and the group rack.
package producers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// steadyFeed is about 100 KB/s.
var steadyFeed = harness.FeedOptions{Interval: 100 * time.Millisecond, BatchSize: 10}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// A writer is a feed of keyless records, whose producer can be handed a keyed one.
type writer struct {
	*harness.Feed
	driver harness.Producer
	meter  *harness.Meter
	zone   harness.Zone

	mu      sync.Mutex
	waiting []harness.Message
	sent    map[string]time.Time
	// slowest leaves out the records that waited for the producer to start.
	slowest time.Duration
	started time.Time
	// keys has the key of each keyed record, by value.
	keys map[string]string
}

func startWriter(t *testing.T, cluster *harness.Cluster, driver harness.Producer, client harness.Client, options harness.FeedOptions) *writer {
	w := &writer{driver: driver, meter: cluster.Meter(client.ID), zone: client.Zone, sent: map[string]time.Time{}, keys: map[string]string{}}
	w.Feed = harness.Produce(t, w, client, options)
	w.AwaitProgress(t, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.slowest, w.started = 0, time.Now()
	return w
}

func (w *writer) String() string { return w.driver.String() }

func (w *writer) Producer(t testing.TB, c harness.Client) harness.ProduceFunc {
	produce := w.driver.Producer(t, c)
	return func(ctx context.Context, batches <-chan harness.Batch, acknowledged func(string)) error {
		mixed := make(chan harness.Batch)
		go func() {
			defer close(mixed)
			for batch := range batches {
				select {
				case mixed <- w.stamp(batch):
				case <-ctx.Done():
				}
			}
		}()
		return produce(ctx, mixed, func(value string) {
			w.mu.Lock()
			if sent := w.sent[value]; sent.After(w.started) {
				w.slowest = max(w.slowest, time.Since(sent))
			}
			delete(w.sent, value)
			w.mu.Unlock()
			acknowledged(value)
		})
	}
}

func (w *writer) stamp(batch harness.Batch) harness.Batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if batch.Abort {
		return batch
	}
	batch.Messages, w.waiting = append(batch.Messages, w.waiting...), nil
	for _, m := range batch.Messages {
		w.sent[m.Value] = time.Now()
	}
	return batch
}

// takeSlowest gives the longest wait for an acknowledgement since the last call.
func (w *writer) takeSlowest() (slowest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	slowest, w.slowest = w.slowest, 0
	return slowest
}

func usualPartition(key string, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(key)}, partitions))
}

// sendKeyed sends one record to each partition by its key, and gives the time until all are acknowledged.
func (w *writer) sendKeyed(t *testing.T, partitions int) time.Duration {
	t.Helper()
	start, values := time.Now(), make([]string, partitions)
	w.mu.Lock()
	for slices.Contains(values, "") {
		key := harness.NewName("key")
		if p := usualPartition(key, partitions); values[p] == "" {
			values[p] = "keyed:" + key
			w.keys[values[p]] = key
			w.waiting = append(w.waiting, harness.Message{Partition: harness.AnyPartition, Key: key, Value: values[p]})
		}
	}
	w.mu.Unlock()
	harness.Eventually(t, harness.Patience, "the keyed records are acknowledged", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.waiting) > 0 || slices.ContainsFunc(values, func(v string) bool { return !w.sent[v].IsZero() }) {
			return fmt.Errorf("%d records wait", len(w.sent))
		}
		return nil
	})
	return time.Since(start)
}

// verify stops the feed, and checks it and the keyed records against what reader gets.
func (w *writer) verify(t *testing.T, reader *harness.Reader, partitions int) {
	t.Helper()
	w.Stop(t)
	harness.Eventually(t, harness.Patience, "each keyed record is read once, from its usual partition", func() error {
		count := 0
		for _, r := range reader.Records() {
			if key, ok := w.keys[r.Value]; ok {
				if count++; r.Partition != usualPartition(key, partitions) {
					t.Fatalf("key %s is in partition %d, want %d", key, r.Partition, usualPartition(key, partitions))
				}
			}
		}
		if count != len(w.keys) {
			return fmt.Errorf("read %d of %d", count, len(w.keys))
		}
		return nil
	})
	w.Verify(t, reader)
}

// awaitLocal gives the time until the start of a stretch with only local writes.
func (w *writer) awaitLocal(t *testing.T, limit time.Duration) time.Duration {
	t.Helper()
	const stretch = 6 * time.Second
	start, lastRemote := time.Now(), time.Now()
	w.meter.Reset()
	harness.Eventually(t, limit+stretch, w.String()+" writes only to its zone", func() error {
		if writes := w.meter.Writes(); writes.Total() != writes[w.zone] {
			lastRemote = time.Now()
			w.meter.Reset()
		}
		if time.Since(lastRemote) < stretch {
			return fmt.Errorf("it crossed zones %s ago", time.Since(lastRemote))
		}
		return nil
	})
	return lastRemote.Sub(start)
}

func (w *writer) writesOver(t *testing.T, window time.Duration) harness.ByZone {
	t.Helper()
	w.meter.Reset()
	time.Sleep(window)
	w.AwaitProgress(t, 1)
	return w.meter.Writes()
}

// requireLocal waits for the steady state and measures it.
func (w *writer) requireLocal(t *testing.T, when string, limit time.Duration) {
	t.Helper()
	settled := w.awaitLocal(t, limit)
	t.Logf("%s, %s: local after %.1f s; the slowest record took %.1f s", w, when, settled.Seconds(), w.takeSlowest().Seconds())
	w.writesOver(t, 10*time.Second).RequireLocal(t, w.zone)
}
