// Package chaos checks numbered records end to end while brokers, leaders, rules and proxies are disturbed.
package chaos

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

type world struct {
	*harness.Cluster
	random     *rand.Rand
	topic      string
	partitions []int32
	proxies    map[harness.Zone]*harness.Proxy
}

type consumer struct {
	*harness.Reader
	client harness.Client
}

func TestChaos(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("E2E_CHAOS_SEED"), "1"), 10, 64)
	harness.Must(t, "E2E_CHAOS_SEED", err)
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("E2E_CHAOS_DURATION"), "30s"))
	harness.Must(t, "E2E_CHAOS_DURATION", err)
	t.Logf("seed %d, for %s", seed, duration)

	w := newWorld(t, seed)
	partitions := harness.FeedOptions{Partitions: w.partitions, BatchSize: len(w.partitions)}
	feeds := []*harness.Feed{
		harness.Produce(t, harness.Java{}, w.client(harness.ZoneA), partitions),
		harness.Produce(t, harness.FranzGo{}, w.client(harness.ZoneB), partitions),
	}
	// No groups: a member that loses its session may repeat records, with or without a proxy.
	var consumers []consumer
	hinted := []harness.Consumer{harness.Java{}, harness.FranzGo{}, harness.Sarama{}, harness.Kcat{}}
	routed := []harness.Consumer{harness.Sarama{Version: sarama.V2_1_0_0}, harness.Kcat{SystemLibrary: true}}
	for i, driver := range append(hinted, routed...) {
		client := w.client(harness.Zones()[(i+int(seed%3))%3])
		consumers = append(consumers, consumer{harness.Consume(t, driver, client), client})
	}
	for _, c := range consumers {
		for _, feed := range feeds {
			feed.Verify(t, c.Reader)
		}
	}

	w.disturb(t, duration)

	for _, proxy := range w.proxies {
		proxy.Reconfigure(t, config(harness.Zones(), "steer"))
	}
	w.AwaitInSync(t, w.topic)
	for _, c := range consumers {
		w.Meter(c.client.ID).AwaitLocalReads(t, c.client.Zone, harness.Patience)
		w.Meter(c.client.ID).RequireOnlyProxied(t)
	}
	for _, feed := range feeds {
		feed.Stop(t)
		for _, c := range consumers {
			feed.Verify(t, c.Reader)
		}
		t.Logf("%d records reached each of %d consumers once and in order", len(feed.Acknowledged()), len(consumers))
	}
}

func newWorld(t *testing.T, seed uint64) world {
	ids, partitions := []int32{1, 2, 3}, []int32{0, 1, 2}
	if twoInOneZone := seed/2%2 == 1; twoInOneZone {
		ids, partitions = append(ids, 4), append(partitions, 3, 4, 5)
	}
	w := world{partitions: partitions, random: rand.New(rand.NewPCG(seed, 0)), proxies: map[harness.Zone]*harness.Proxy{},
		Cluster: harness.StartCluster(t, harness.ClusterOptions{
			NodeIDs: ids, Selector: seed%2 == 0, SeparateController: true,
			Properties: harness.Properties{"broker.session.timeout.ms": "4000"},
		})}
	w.topic = w.CreateTopic(t, w.Spread(len(partitions))...)
	for _, zone := range harness.Zones() {
		w.proxies[zone] = harness.StartProxy(t, harness.ProxyOptions{
			Flags:  []string{"--upstream", w.Bootstrap(), "--shutdown-delay", "0s"},
			Config: config(harness.Zones(), "steer"),
		})
	}
	return w
}

func (w world) client(zone harness.Zone) harness.Client {
	return harness.NewClient(w.proxies[zone].Bootstrap(), zone, w.topic)
}
