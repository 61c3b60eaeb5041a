package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FranzGo drives github.com/twmb/franz-go.
type FranzGo struct {
	Options []kgo.Opt // applied last
}

func (FranzGo) String() string { return "franz-go" }

// Connect returns a franz-go client with c's bootstrap, ID, rack and source address.
func (c Client) Connect(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	common := []kgo.Opt{
		kgo.SeedBrokers(c.seeds()...), kgo.ClientID(c.ID), kgo.Rack(c.Rack),
		kgo.Dialer(c.Dial.or(c.Zone.Dialer())), kgo.DisableClientMetrics(),
		kgo.SoftwareNameAndVersion("kgo", moduleVersion(t, "github.com/twmb/franz-go")),
	}
	if c.MetadataMaxAge != 0 {
		common = append(common, kgo.MetadataMaxAge(c.MetadataMaxAge), kgo.RecheckPreferredReplicaInterval(c.MetadataMaxAge))
	}
	client, err := kgo.NewClient(append(common, options...)...)
	Must(t, "configuring franz-go", err)
	t.Cleanup(client.Close)
	return client
}

// moduleVersion is what a Go library reports in a program. In a test binary it finds no build information.
func moduleVersion(t testing.TB, path string) string {
	t.Helper()
	module, err := os.ReadFile(filepath.Join(RepositoryRoot(), "e2e", "go.mod"))
	Must(t, "finding the version of "+path, err)
	words := strings.Fields(string(module))
	return words[slices.Index(words, path)+1]
}

// Consumer implements Consumer.
func (f FranzGo) Consumer(t testing.TB, c Client) ConsumeFunc {
	options := []kgo.Opt{kgo.ConsumeTopics(c.Topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())}
	if c.Group != "" {
		// With these, a rebalance commits exactly what was delivered.
		options = append(options, kgo.ConsumerGroup(c.Group), kgo.GreedyAutoCommit(), kgo.BlockRebalanceOnPoll())
	}
	if c.ReadCommitted {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	client := c.Connect(t, slices.Concat(options, f.Options)...)
	return func(ctx context.Context, deliver func(Record)) error {
		defer client.CloseAllowingRebalance()
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			for r := range fetches.RecordsAll() {
				deliver(Record{r.Partition, r.Offset, string(r.Value)})
			}
			client.AllowRebalance()
			// A group session that failed is joined again.
			if err := fetches.Err(); err != nil && !errors.As(err, new(*kgo.ErrGroupSession)) {
				return err
			}
		}
		return nil
	}
}

// Producer implements Producer.
func (f FranzGo) Producer(t testing.TB, c Client) ProduceFunc {
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(c.Topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordPartitioner(askedOrDefault{kgo.UniformBytesPartitioner(64<<10, true, true, nil)}),
	}
	if c.NoAcks {
		options = append(options, kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.NoAck()))
	}
	if c.TransactionalID != "" {
		options = append(options, kgo.TransactionalID(c.TransactionalID))
	}
	client := c.Connect(t, slices.Concat(options, f.Options)...)
	return func(ctx context.Context, batches <-chan Batch, acknowledged func(string)) error {
		for batch := range batches {
			if c.TransactionalID != "" {
				if err := transact(ctx, client, batch, acknowledged); err != nil {
					return err
				}
				continue
			}
			for _, record := range kgoRecords(batch) {
				client.Produce(ctx, record, func(r *kgo.Record, err error) {
					if err == nil {
						acknowledged(string(r.Value))
					} else if ctx.Err() == nil {
						t.Logf("franz-go failed a record: %v", err)
					}
				})
			}
		}
		return client.Flush(ctx)
	}
}

func transact(ctx context.Context, client *kgo.Client, batch Batch, committed func(string)) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, kgoRecords(batch)...).FirstErr(); err != nil {
		return err
	}
	if err := client.EndTransaction(ctx, kgo.TransactionEndTry(!batch.Abort)); err != nil || batch.Abort {
		return err
	}
	for _, m := range batch.Messages {
		committed(m.Value)
	}
	return nil
}

func kgoRecords(batch Batch) (records []*kgo.Record) {
	for _, m := range batch.Messages {
		record := &kgo.Record{Partition: m.Partition, Value: []byte(m.Value)}
		if m.Key != "" {
			record.Key = []byte(m.Key)
		}
		records = append(records, record)
	}
	return records
}

// askedOrDefault honours a record's partition, and otherwise acts as franz-go's default partitioner.
type askedOrDefault struct{ fallback kgo.Partitioner }

func (p askedOrDefault) ForTopic(topic string) kgo.TopicPartitioner {
	return askedOrDefaultTopic{p.fallback.ForTopic(topic).(kgo.TopicBackupPartitioner)}
}

type askedOrDefaultTopic struct{ kgo.TopicBackupPartitioner }

func (p askedOrDefaultTopic) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != AnyPartition || p.TopicBackupPartitioner.RequiresConsistency(r)
}

func (p askedOrDefaultTopic) PartitionByBackup(r *kgo.Record, n int, backup kgo.TopicBackupIter) int {
	if r.Partition != AnyPartition {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, n, backup)
}
