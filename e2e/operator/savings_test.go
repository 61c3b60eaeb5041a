package operator

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// tolerance is the share of a figure by which a metric may differ from it.
const tolerance = 0.02

const home = harness.ZoneA

// agree allows a figure of about zero, of which 2% means nothing, 0.2% of all the bytes.
func agree(t *testing.T, what string, metric, outside, all float64) {
	t.Helper()
	scale := max(math.Abs(outside), all/10)
	t.Logf("%-28s metric %9.0f, outside %9.0f: %+.2f%%", what, metric, outside, 100*(metric-outside)/scale)
	if math.Abs(metric-outside) > tolerance*scale {
		t.Errorf("%s: the metric is %.0f, but %.0f was counted outside the proxy", what, metric, outside)
	}
}

// route is a client's way to the brokers, and what the proxy should say of it.
type route struct {
	proxyZone harness.Zone
	mode      string
	// reason is why most of its bytes cross, if many do.
	reason string
}

// crossings counts bytes once for each zone boundary between the client and the broker.
func crossings(bytes harness.ByZone, client, proxy harness.Zone) float64 {
	n := bytes.Total() - bytes[proxy]
	if client != proxy {
		n += bytes.Total()
	}
	return float64(n)
}

// compare holds the metrics against the brokers' count of the proxied client
// and of its twin, which did the same work directly.
func (r route) compare(t *testing.T, metrics harness.Metrics, zone harness.Zone, direction string, proxied, twin harness.ByZone) {
	t.Helper()
	all := float64(proxied.Total())
	if all < 5e6 {
		t.Fatalf("only %.0f bytes were moved", all)
	}
	for _, broker := range harness.Zones() {
		relayed := metrics.Sum(t, "traffic_bytes_total",
			harness.Label("client_zone", zone), harness.Label("proxy_zone", r.proxyZone), harness.Label("broker_zone", broker), harness.Label("direction", direction))
		agree(t, "traffic with "+string(broker), relayed, float64(proxied[broker]), all)
	}
	const remaining = "cross_zone_remaining_bytes_total"
	crossed, direct := crossings(proxied, zone, r.proxyZone), crossings(twin, zone, zone)
	agree(t, "remaining", metrics.Sum(t, remaining), crossed, all)
	agree(t, "saved, net", metrics.Saving(t), direct-crossed, all)
	if r.reason != "" {
		if share := metrics.Sum(t, remaining, harness.Label("reason", r.reason)) / crossed; share < 0.9 {
			t.Errorf("%s explains %.0f%% of what crosses:\n%s", r.reason, 100*share, metrics.LinesWith(remaining))
		}
	}
}

func (r route) start(t *testing.T, cluster *harness.Cluster) *harness.Proxy {
	return cluster.StartProxy(t, "--zone", string(r.proxyZone), "--mode", r.mode)
}

// tenMegabytes spreads records evenly over three partitions for about eight seconds.
func tenMegabytes() harness.FeedOptions {
	return harness.FeedOptions{Interval: 100 * time.Millisecond, BatchSize: 120, Limit: 9600, Partitions: []int32{0, 1, 2}}
}

// awaitReplication waits for a new topic's followers, which can take 2 s to begin. A feed would
// meanwhile pile a tenth of its records into one batch, which a consumer that is still quiet gets from the leader.
func awaitReplication(t *testing.T, cluster *harness.Cluster, topic string) {
	cluster.FeedWith(t, topic, harness.FeedOptions{BatchSize: 3, Limit: 3, Partitions: []int32{0, 1, 2}}).Wait(t)
}

func TestMetricsAgreeWithTheBrokers(t *testing.T) {
	// With the selector, a direct client that knows its rack needs no proxy.
	cluster := harness.StartCluster(t, harness.ClusterOptions{Selector: true})
	beforeHints := kversion.Stable()
	beforeHints.SetMaxKeyVersion(kmsg.Fetch.Int16(), 10)

	for name, tc := range map[string]struct {
		route
		zone     harness.Zone
		driver   harness.Consumer
		rack     string
		replicas [][]int32
	}{
		"steered Java":           {route: route{home, "steer", ""}, zone: home, driver: harness.Java{}},
		"steered franz-go":       {route: route{home, "steer", ""}, zone: home, driver: harness.FranzGo{}},
		"observed":               {route: route{home, "observe", "steering_off"}, zone: home, driver: harness.FranzGo{}},
		"rack already right":     {route: route{home, "steer", ""}, zone: home, driver: harness.FranzGo{}, rack: string(home)},
		"proxy in another zone":  {route: route{harness.ZoneB, "steer", "wrong_zone_proxy"}, zone: home, driver: harness.FranzGo{}},
		"observed in other zone": {route: route{harness.ZoneB, "observe", ""}, zone: home, driver: harness.FranzGo{}},
		"too old for hints": {route: route{home, "steer", ""}, zone: home,
			driver: harness.FranzGo{Options: []kgo.Opt{kgo.MaxVersions(beforeHints)}}},
		"unproven library":      {route: route{home, "steer", ""}, zone: home, driver: harness.Kcat{SystemLibrary: true}},
		"unproven, observed":    {route: route{home, "observe", "steering_off"}, zone: home, driver: harness.Kcat{SystemLibrary: true}},
		"no broker in the zone": {route: route{harness.ZoneWithoutBroker, "steer", "no_broker_in_zone"}, zone: harness.ZoneWithoutBroker, driver: harness.FranzGo{}},
		"two replicas": {route: route{home, "steer", "no_local_replica"}, zone: home, driver: harness.FranzGo{},
			replicas: [][]int32{{1, 2}, {2, 3}, {3, 1}}},
	} {
		t.Run("reads/"+name, func(t *testing.T) {
			if tc.replicas == nil {
				tc.replicas = cluster.Spread(3)
			}
			topic, proxy := cluster.CreateTopic(t, tc.replicas...), tc.start(t, cluster)
			// A client with a rack has the brokers' selector checked, which must not be misled by a new topic.
			if tc.rack == "" {
				awaitReplication(t, cluster, topic)
			}
			proxied, twin := harness.NewClient(proxy.Bootstrap(), tc.zone, topic), harness.NewClient(cluster.Bootstrap(), tc.zone, topic)
			proxied.Rack, twin.Rack = tc.rack, tc.rack
			readers := []*harness.Reader{harness.Consume(t, tc.driver, proxied), harness.Consume(t, tc.driver, twin)}
			feed := cluster.FeedWith(t, topic, tenMegabytes())
			feed.Wait(t)
			for _, reader := range readers {
				feed.Verify(t, reader)
			}
			for _, reader := range readers {
				reader.Stop()
			}
			tc.compare(t, proxy.Metrics(t), tc.zone, "to_client", cluster.Meter(proxied.ID).Reads(), cluster.Meter(twin.ID).Reads())
		})
	}

	for name, r := range map[string]route{
		"steered":               {home, "steer", "leader_write"},
		"observed":              {home, "observe", "leader_write"},
		"proxy in another zone": {harness.ZoneB, "steer", ""},
	} {
		t.Run("writes/"+name, func(t *testing.T) {
			topic, proxy := cluster.CreateTopic(t, cluster.Spread(3)...), r.start(t, cluster)
			proxied, twin := harness.NewClient(proxy.Bootstrap(), home, topic), harness.NewClient(cluster.Bootstrap(), home, topic)
			driver := harness.FranzGo{Options: []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression())}}
			for _, feed := range []*harness.Feed{harness.Produce(t, driver, proxied, tenMegabytes()), harness.Produce(t, driver, twin, tenMegabytes())} {
				feed.Wait(t)
			}
			r.compare(t, proxy.Metrics(t), home, "to_broker", cluster.Meter(proxied.ID).Writes(), cluster.Meter(twin.ID).Writes())
		})
	}

	t.Run("writes/keyless", func(t *testing.T) { keylessSavingAgrees(t, cluster) })
}

// keylessSavingAgrees has no twin, whose partitioner would pick at random: two
// of the three leaders are remote, so it would cross with two thirds of its bytes.
func keylessSavingAgrees(t *testing.T, cluster *harness.Cluster) {
	topic := cluster.CreateTopic(t, cluster.Spread(3)...)
	proxy := cluster.StartProxy(t, "--zone", string(home), "--keyless-topics", topic)
	client := harness.NewClient(proxy.Bootstrap(), home, topic)
	// It is steered from its next Metadata refresh, which by default would take five minutes.
	driver := harness.FranzGo{Options: []kgo.Opt{kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMaxAge(8 * time.Second)}}
	feed, meter := harness.Produce(t, driver, client, harness.FeedOptions{Interval: 20 * time.Millisecond, BatchSize: 24}), cluster.Meter(client.ID)
	harness.Eventually(t, harness.Patience, "local writes", func() error {
		meter.Reset()
		if feed.AwaitProgress(t, 1000); meter.Writes().Share(home) < 1 {
			return fmt.Errorf("written: %v", meter.Writes())
		}
		return nil
	})
	before := proxy.Metrics(t)
	meter.Reset()
	feed.AwaitProgress(t, 2*tenMegabytes().Limit)
	feed.Stop(t)
	after, all := proxy.Metrics(t), float64(meter.Writes().Total())
	grown := func(metric string) float64 { return after.Sum(t, metric) - before.Sum(t, metric) }
	agree(t, "saved", grown("cross_zone_avoided_bytes_total"), all*2/3, all)
	agree(t, "remaining", grown("cross_zone_remaining_bytes_total"), crossings(meter.Writes(), home, home), all)
}
