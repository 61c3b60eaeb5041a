package twins

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

const (
	valueSize = 8 << 10
	// batchRecords fit one batch, which a consumer sees whole or not at all.
	batchRecords = 7
	recordsPerMB = 1 << 20 / valueSize
)

// ledElsewhere gives each partition a follower at home. Two of the first three share a leader,
// and with two brokers at home the first two are followed by one each.
func (s site) ledElsewhere(partitions int) [][]int32 {
	if s.twoAtHome {
		return [][]int32{{1, 2, 3}, {1, 5, 3}, {3, 5, 1}}[:partitions]
	}
	return [][]int32{{1, 2, 3}, {3, 2, 1}, {1, 3, 2}}[:partitions]
}

// A topic is written directly, with acks=all, and remembers what it holds.
type topic struct {
	t        *testing.T
	cluster  *harness.Cluster
	name     string
	replicas [][]int32
	producer *kgo.Client

	mu      sync.Mutex
	written []app.Event
}

// newTopic only names one.
func newTopic(t *testing.T, cluster *harness.Cluster, replicas [][]int32) *topic {
	return &topic{t: t, cluster: cluster, name: harness.NewName("topic"), replicas: replicas}
}

func (tp *topic) connect(options ...kgo.Opt) *kgo.Client {
	return tp.cluster.Connect(tp.t, append([]kgo.Opt{
		kgo.DefaultProduceTopic(tp.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes((batchRecords + 1) * valueSize),
	}, options...)...)
}

func (tp *topic) create() {
	tp.cluster.CreateNamedTopic(tp.t, tp.name, nil, tp.replicas...)
	tp.producer, tp.written = tp.connect(), nil
}

func (tp *topic) partitions() (all []int32) {
	for p := range tp.replicas {
		all = append(all, int32(p))
	}
	return all
}

// write adds that many records to every partition.
func (tp *topic) write(count int) {
	tp.t.Helper()
	harness.Must(tp.t, "writing", tp.send(tp.producer, count))
}

// newValue compresses to about a quarter, which leaves a consumer busy.
func newValue() []byte {
	value := []byte(harness.NewName("value"))
	for len(value) < valueSize/3 {
		value = append(value, rand.Text()...)
	}
	return append(value, bytes.Repeat([]byte("."), valueSize-len(value))...)
}

func (tp *topic) send(producer *kgo.Client, count int) error {
	ctx, cancel := context.WithTimeout(tp.t.Context(), harness.Patience)
	defer cancel()
	var records []*kgo.Record
	outcome := kgo.AbortingFirstErrPromise(producer)
	for range count {
		for _, p := range tp.partitions() {
			records = append(records, &kgo.Record{Partition: p, Value: newValue()})
			producer.Produce(ctx, records[len(records)-1], outcome.Promise())
		}
	}
	if err := producer.Flush(ctx); err != nil {
		return err
	}
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for _, r := range records {
		tp.written = append(tp.written, app.Event{Kind: app.Record, Partition: r.Partition, Offset: r.Offset, Value: string(r.Value[:app.ValuePrefix])})
	}
	return outcome.Err()
}

// writeTransactions commits one and aborts one, and waits for their markers.
func (tp *topic) writeTransactions(options ...kgo.Opt) {
	t, producer := tp.t, tp.connect(append(options, kgo.TransactionalID(harness.NewName("transaction")))...)
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		harness.Must(t, "beginning a transaction", producer.BeginTransaction())
		harness.Must(t, "writing a transaction", tp.send(producer, 2))
		harness.Must(t, "ending a transaction", producer.EndTransaction(t.Context(), outcome))
	}
	harness.Eventually(t, harness.Patience, "the last marker is written", func() error {
		stable, err := tp.cluster.Admin.ListCommittedOffsets(t.Context(), tp.name)
		for p, end := range tp.ends() {
			if at := stable[tp.name][p].Offset; err == nil && at <= end {
				err = fmt.Errorf("partition %d is stable up to %d", p, at)
			}
		}
		return err
	})
}

// flow writes steadily until stop is called.
func (tp *topic) flow() (stop func()) {
	ctx, cancel := context.WithCancel(tp.t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if err := tp.send(tp.producer, 1); err != nil && ctx.Err() == nil {
				tp.t.Errorf("writing: %v", err)
			}
		}
	})
	tp.t.Cleanup(writer.Wait)
	return func() {
		cancel()
		writer.Wait()
	}
}

// ends gives the offset after the last record of these partitions, or of all if none is named.
func (tp *topic) ends(only ...int32) map[int32]int64 {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	ends := map[int32]int64{}
	for _, p := range tp.partitions() {
		ends[p] = 0
	}
	for _, e := range tp.written {
		ends[e.Partition] = e.Offset + 1
	}
	maps.DeleteFunc(ends, func(p int32, _ int64) bool { return len(only) > 0 && !slices.Contains(only, p) })
	return ends
}
