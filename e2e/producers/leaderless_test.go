package producers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// everyPartition is a light feed that leaves no partition out.
var everyPartition = harness.FeedOptions{Partitions: []int32{0, 1, 2, 3, 4, 5}, Interval: 400 * time.Millisecond}

// servedTopic also waits for the logs, which come after Metadata: until then acks=0 loses writes.
func servedTopic(t *testing.T, cluster *harness.Cluster) string {
	topic := cluster.CreateTopic(t, cluster.Spread(partitions)...)
	harness.Eventually(t, harness.Patience, "the logs exist", func() error {
		offsets, err := cluster.Admin.ListEndOffsets(t.Context(), topic)
		return errors.Join(err, offsets.Error())
	})
	return topic
}

type source struct {
	driver     harness.Producer
	properties harness.Properties
	// blind is acks=0, which promises no order when a partition changes brokers.
	blind bool
}

func sources() []source {
	return []source{
		{driver: harness.Java{}},
		{driver: harness.Java{}, properties: blindJava(), blind: true},
		{driver: harness.FranzGo{}},
		{driver: blindFranzGo(), blind: true},
		{driver: harness.Sarama{}},
		{driver: harness.Kcat{}, properties: harness.Properties{"topic.metadata.refresh.interval.ms": "6000"}},
	}
}

// A workload is several libraries writing to and reading from one topic.
type workload struct {
	feeds   []*harness.Feed
	readers []*harness.Reader
	// flows has the kind of request of each client.id.
	flows map[string]kmsg.Key
}

func startWorkload(t *testing.T, bootstrap, topic string) *workload {
	w := &workload{flows: map[string]kmsg.Key{}}
	client := func(driver fmt.Stringer, key kmsg.Key) harness.Client {
		c := harness.NewClient(bootstrap, harness.ZoneA, topic)
		c.ID, c.MetadataMaxAge = driver.String()+"-"+c.ID, 6*time.Second
		w.flows[c.ID] = key
		return c
	}
	for _, s := range sources() {
		c, options := client(s.driver, kmsg.Produce), everyPartition
		c.Properties = s.properties
		if _, choosesAlone := s.driver.(harness.Kcat); choosesAlone {
			options.Partitions = nil
		}
		w.feeds = append(w.feeds, harness.Produce(t, s.driver, c, options))
	}
	for _, driver := range []harness.Consumer{harness.Java{}, harness.FranzGo{}, harness.Sarama{}, harness.Kcat{}} {
		c := client(driver, kmsg.Fetch)
		switch driver.(type) {
		case harness.Kcat:
			c.Properties = harness.Properties{"topic.metadata.refresh.interval.ms": "6000"}
		case harness.FranzGo:
			c.Rack = string(harness.ZoneC) // wrong, as in a config that all zones share
		case harness.Java:
			c.Group = harness.NewName("group")
		}
		w.readers = append(w.readers, harness.Consume(t, driver, c))
	}
	return w
}

func (w *workload) verify(t *testing.T) {
	t.Helper()
	for i, s := range sources() {
		w.feeds[i].Stop(t)
		for _, reader := range w.readers {
			if s.blind {
				w.feeds[i].AwaitDelivery(t, harness.Patience, reader)
			} else {
				w.feeds[i].Verify(t, reader)
			}
		}
	}
}

func TestLeaderlessOnClassicKafka(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	proxy := cluster.StartProxy(t, "--backend", "leaderless")
	topic := servedTopic(t, cluster)
	w := startWorkload(t, proxy.Bootstrap(), topic)
	for id, key := range w.flows {
		// The topic is classic, so its consumers are steered to followers.
		if key == kmsg.Fetch && slices.Contains([]string{"java", "franz"}, strings.Split(id, "-")[0]) {
			cluster.Meter(id).RequireLocalReads(t, harness.ZoneA, 3*time.Second)
		}
	}
	w.verify(t)
	if log := proxy.Log(); !strings.Contains(log, "is not leaderless") || !strings.Contains(log, topic) {
		t.Errorf("the log does not say why nothing is rewritten:\n%s", log)
	}
}
