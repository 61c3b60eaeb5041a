// Package clients runs every supported library through the proxy, on the newest Kafka and on 3.x.
package clients

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	zone   = harness.ZoneA
	window = 20 * time.Second
)

type driver interface {
	harness.Consumer
	harness.Producer
}

type library struct {
	driver
	transactions bool
	// readsOnly is set for a release whose producer is not driven.
	readsOnly bool
}

func libraries() []library {
	return []library{
		{driver: harness.Java{}, transactions: true},
		{driver: harness.Java{Version: "2.8.2"}, transactions: true},
		{driver: harness.Java{Version: "2.1.1"}, transactions: true, readsOnly: true},
		{driver: harness.Kcat{}},
		{driver: harness.Kcat{SystemLibrary: true}},
		{driver: harness.ConfluentKafka{}, transactions: true},
		{driver: harness.FranzGo{}, transactions: true},
		{driver: harness.Sarama{}},
		{driver: harness.Sarama{Version: sarama.V2_1_0_0}, transactions: true, readsOnly: true},
		{driver: harness.KafkaJS{}, transactions: true},
		{driver: harness.KafkaGo{}},
		{driver: harness.KafkaPython{}, transactions: true},
		{driver: harness.KafkaPython{OldVersion: "2.3.0"}, transactions: true, readsOnly: true},
		{driver: harness.Aiokafka{}, transactions: true},
	}
}

// producer is the library's own, or else one that compresses.
func (lib library) producer() harness.Producer {
	if lib.readsOnly {
		return harness.FranzGo{Options: []kgo.Opt{kgo.ProducerBatchCompression(kgo.GzipCompression())}}
	}
	return lib.driver
}

// rackedAiokafka has a rack that names no zone, which is enough to make it read hints.
type rackedAiokafka struct {
	harness.Aiokafka
	// forced gives it a client.id that the proxy's via=hint override matches.
	forced bool
}

const forcedPrefix = "forced-"

func (a rackedAiokafka) String() string {
	if a.forced {
		return "aiokafka-with-any-rack-via-hint"
	}
	return "aiokafka-with-any-rack"
}

func (a rackedAiokafka) Consumer(t testing.TB, c harness.Client) harness.ConsumeFunc {
	if c.Rack = "any"; a.forced {
		c.ID = forcedPrefix + c.ID
	}
	return a.Aiokafka.Consumer(t, c)
}

// A site is a cluster whose brokers know nothing of steering, and the one proxy that all its clients share.
type site struct {
	*harness.Cluster
	proxy *harness.Proxy
	// running bounds the load. A broker that is starved for over a second is left, as a silent one would be.
	running chan struct{}
}

func TestKafka4(t *testing.T) { testMatrix(t, harness.ClusterOptions{}) }

func TestKafka3(t *testing.T) { testMatrix(t, harness.ClusterOptions{Version: "3.9.1"}) }

func TestTwoBrokersInTheZone(t *testing.T) {
	testMatrix(t, harness.ClusterOptions{NodeIDs: []int32{1, 2, 3, 4}})
}

func testMatrix(t *testing.T, options harness.ClusterOptions) {
	s := site{Cluster: harness.StartCluster(t, options), running: make(chan struct{}, 4*runtime.NumCPU())}
	s.proxy = s.StartProxy(t, "--override", "client-id="+forcedPrefix+"*,via=hint")
	t.Run("backlog", s.testBacklog)
	t.Run("steady", func(t *testing.T) {
		for _, lib := range libraries() {
			lib.inParallel(t, s.steady)
		}
		library{driver: rackedAiokafka{}}.inParallel(t, s.steady)
		library{driver: rackedAiokafka{forced: true}}.inParallel(t, s.steady)
	})
	t.Run("renewals", s.testRenewals)
	t.Run("transactions", func(t *testing.T) {
		for _, lib := range libraries() {
			if lib.transactions {
				lib.inParallel(t, s.transactions)
			}
			if lib.transactions && !lib.readsOnly {
				t.Run(lib.String()+" through a bypass", func(t *testing.T) {
					t.Parallel()
					s.transactionsLeave(t, lib)
				})
			}
		}
	})
}

func (lib library) inParallel(t *testing.T, test func(*testing.T, library)) {
	t.Run(lib.String(), func(t *testing.T) {
		t.Parallel()
		test(t, lib)
	})
}

func (s site) awaitRoom(t *testing.T) {
	s.running <- struct{}{}
	t.Cleanup(func() { <-s.running })
}

func (s site) member(bootstrap, topic string) harness.Client {
	client := harness.NewClient(bootstrap, zone, topic)
	client.Group = harness.NewName("group")
	return client
}

// newTopic has six partitions, so that with two brokers in the zone each leader's are followed by both.
func (s site) newTopic(t *testing.T) string { return s.CreateTopic(t, s.Spread(6)...) }

func evenly() harness.FeedOptions {
	return harness.FeedOptions{Partitions: []int32{0, 1, 2, 3, 4, 5}, BatchSize: 24, Interval: 400 * time.Millisecond}
}

// steady writes through the proxy, and reads the same records through it and directly.
func (s site) steady(t *testing.T, lib library) {
	s.awaitRoom(t)
	topic := s.newTopic(t)
	producer := harness.NewClient(s.proxy.Bootstrap(), zone, topic)
	options := evenly()
	if _, isKcat := lib.driver.(harness.Kcat); isKcat {
		// It cannot choose each record's partition.
		options.Partitions, options.Key = nil, strconv.Itoa
	}
	feed := harness.Produce(t, lib.producer(), producer, options)
	proxied, direct := s.member(s.proxy.Bootstrap(), topic), s.member(s.Bootstrap(), topic)
	proxiedReader, directReader := harness.Consume(t, lib, proxied), harness.Consume(t, lib, direct)
	proxiedReader.AwaitProgress(t, 60)
	directReader.AwaitProgress(t, 60)

	meter := s.Meter(proxied.ID)
	meter.AwaitLocalReads(t, zone, harness.Patience)
	before := s.Meter(direct.ID).Reads()
	reads := meter.ReadsOver(t, window)
	directReads := s.Meter(direct.ID).Reads().Minus(before)
	t.Logf("local share: %.1f%% of %d bytes through the proxy, %.1f%% of %d directly",
		100*reads.Share(zone), reads.Total(), 100*directReads.Share(zone), directReads.Total())
	reads.RequireLocal(t, zone)

	feed.Stop(t)
	feed.Verify(t, proxiedReader)
	feed.Verify(t, directReader)
	s.Meter(producer.ID).RequireOnlyProxied(t)
	s.Meter(proxied.ID).RequireOnlyProxied(t)
}

// transactions checks that a read_committed consumer skips aborted records, from a follower too.
func (s site) transactions(t *testing.T, lib library) {
	s.awaitRoom(t)
	topic := s.newTopic(t)
	producer := harness.NewClient(s.proxy.Bootstrap(), zone, topic)
	producer.TransactionalID = harness.NewName("transaction")
	options := evenly()
	options.AbortEvery = 3
	feed := harness.Produce(t, lib.producer(), producer, options)
	consumer := s.member(s.proxy.Bootstrap(), topic)
	consumer.ReadCommitted = true
	reader := harness.Consume(t, lib, consumer)
	reader.AwaitProgress(t, 60)
	s.Meter(consumer.ID).RequireLocalReads(t, zone, 5*time.Second)
	feed.Stop(t)
	feed.Verify(t, reader)
	s.Meter(producer.ID).RequireOnlyProxied(t)
}
