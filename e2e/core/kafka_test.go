// Package core tests the proxy's main job on real Kafka, with and without the brokers' own replica selector.
package core

import (
	"math"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A site is a cluster with a busy topic, led evenly, that any case may read.
type site struct {
	*harness.Cluster
	name  string
	topic string
	feed  *harness.Feed
}

func TestKafka(t *testing.T) {
	sites := []site{
		{name: "plain", Cluster: harness.StartCluster(t, harness.ClusterOptions{})},
		{name: "selector", Cluster: harness.StartCluster(t, harness.ClusterOptions{Selector: true})},
	}
	// These run apart from the rest, since a client that is short of CPU lingers at the leader.
	t.Run("leases", func(t *testing.T) {
		for _, s := range sites {
			s.withTopic(t, 6, 100*time.Millisecond).testLeases(t)
		}
	})
	t.Run("cases", func(t *testing.T) {
		for _, s := range sites {
			s = s.withTopic(t, 3, 200*time.Millisecond)
			s.testDirect(t)
			s.testBrokenFollower(t)
			s.testOutOfRange(t)
			s.testLeaderMoves(t)
			s.testPriority(t)
			s.testHintsIgnored(t)
			s.testTools(t)
		}
	})
}

func (s site) withTopic(t *testing.T, partitions int32, interval time.Duration) site {
	options := harness.FeedOptions{Interval: interval}
	for p := range partitions {
		options.Partitions = append(options.Partitions, p)
	}
	s.topic = s.CreateTopic(t, s.Spread(int(partitions))...)
	s.feed = s.FeedWith(t, s.topic, options)
	return s
}

func (s site) parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(s.name+"/"+name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func libraries() []harness.Consumer {
	return []harness.Consumer{harness.Java{}, harness.FranzGo{}, harness.Sarama{}, harness.Kcat{}}
}

func (s site) eachLibrary(t *testing.T, name string, test func(*testing.T, harness.Consumer)) {
	for _, driver := range libraries() {
		s.parallel(t, name+"/"+driver.String(), func(t *testing.T) { test(t, driver) })
	}
}

// client returns a client of a new proxy.
func (s site) client(t *testing.T, zone harness.Zone, topic string) harness.Client {
	return harness.NewClient(s.StartProxy(t).Bootstrap(), zone, topic)
}

// requireLeaderReads checks that a client takes a third of an evenly led topic from each zone.
// Nothing is in flight at either end of the measurement.
func (s site) requireLeaderReads(t *testing.T, driver harness.Consumer, client harness.Client) {
	t.Helper()
	client.Topic = s.CreateTopic(t, s.Spread(3)...)
	reader, meter := harness.Consume(t, driver, client), s.Meter(client.ID)
	for _, records := range []int{30, 120} {
		meter.Reset()
		feed := s.FeedWith(t, client.Topic, harness.FeedOptions{Partitions: []int32{0, 1, 2}, Limit: records})
		feed.Wait(t)
		feed.Verify(t, reader)
	}
	reads := meter.Reads()
	t.Logf("%.2f%% of %d bytes read from %s, unsteered", 100*reads.Share(harness.ZoneA), reads.Total(), harness.ZoneA)
	for _, zone := range harness.Zones() {
		if math.Abs(reads.Share(zone)-1.0/3) > 0.03 {
			t.Fatalf("read %v, want a third from each zone", reads)
		}
	}
}
