package proxy_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
	"github.com/zoneproxy/zoneproxy/proxy"
)

const clusterPartitions = 3

// pipeline is a real producer and consumer in zone B, which check numbered records.
type pipeline struct {
	t *testing.T
	*zonecluster.Cluster
	producer, consumer *kgo.Client
	written, read      [clusterPartitions]int
}

func newPipeline(t *testing.T, cfg zonecluster.Config, edit option, opts ...kgo.Opt) *pipeline {
	cluster, err := zonecluster.Start(cfg)
	must(t, err)
	t.Cleanup(cluster.Close)
	must(t, cluster.CreateTopic(topicName, clusterPartitions, 3))
	f := start(t, baseConfig(cluster.Addrs()...), inZone(zonecluster.ZoneB), ownClock, edit)
	connect := func(more ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(append(more, opts...), kgo.SeedBrokers(local(bootstrapPort)), kgo.Dialer(f.dialer),
			kgo.SoftwareNameAndVersion("kgo", "v1.22.5"), // a test binary does not record it
			kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
		must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	return &pipeline{
		t: t, Cluster: cluster,
		producer: connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)),
		consumer: connect(kgo.ClientID("reader"), kgo.ConsumeTopics(topicName), kgo.FetchMaxWait(20*time.Millisecond)),
	}
}

// round writes a record to each partition, and reads until it has them.
func (p *pipeline) round() {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	for i := range p.written {
		record := &kgo.Record{Topic: topicName, Partition: int32(i), Key: fmt.Append(nil, p.written[i]), Value: noise(i, 40<<10)}
		must(p.t, p.producer.ProduceSync(ctx, record).FirstErr())
		p.written[i]++
	}
	for p.read != p.written {
		fetches := p.consumer.PollFetches(ctx)
		must(p.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if string(r.Key) != fmt.Sprint(p.read[r.Partition]) {
				p.t.Fatalf("partition %d: record %s came when %d was due", r.Partition, r.Key, p.read[r.Partition])
			}
			p.read[r.Partition]++
		}
	}
}

func (p *pipeline) becomesLocal() {
	p.t.Helper()
	eventually(p.t, "a round is read from the client's zone", func() bool {
		p.ResetTraffic()
		p.round()
		local, remote := p.Traffic().Split("reader", kmsg.Fetch, zonecluster.ZoneB)
		return local > 99*remote
	})
}

func unchanged(*proxy.Config) {}

func TestRealClientsStayLocalWhileLeadersMove(t *testing.T) {
	t.Parallel()
	for _, selector := range []bool{false, true} {
		p := newPipeline(t, zonecluster.Config{RackSelector: selector}, unchanged)
		p.becomesLocal()
		must(t, p.MoveLeader(topicName, 0, 2))
		must(t, p.MoveLeader(topicName, 1, 0))
		p.becomesLocal()
	}
}

func TestRealClientsGoOnWhenTheirZonesBrokerDies(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, zonecluster.Config{}, unchanged)
	p.becomesLocal()
	must(t, p.StopBroker(1))
	p.round()
	p.round()
}

func TestRealClientsWithSCRAM(t *testing.T) {
	t.Parallel()
	cluster := zonecluster.Config{Options: []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "alice", "secret")}}
	login := scram.Auth{User: "alice", Pass: "secret"}.AsSha256Mechanism()
	t.Run("passed through", func(t *testing.T) { newPipeline(t, cluster, unchanged, kgo.SASL(login)).becomesLocal() })
	t.Run("held", func(t *testing.T) {
		newPipeline(t, cluster, func(cfg *proxy.Config) { cfg.SASL = login }).becomesLocal()
	})
}
