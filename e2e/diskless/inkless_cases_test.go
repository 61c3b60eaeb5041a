package diskless

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// inklessKeys are what an Inkless broker adds to ApiVersions.
func inklessKeys() []int16 { return []int16{501, 502} }

// inklessAlone uses no proxy. It holds the simulator and the real brokers to the same facts.
func inklessAlone(t *testing.T, b, managed backend) {
	b.checkOwnKeys(t, inklessKeys())
	topic := b.newTopic(t)
	as := func(id string) harness.Client { return named(id, b.Bootstrap(), harness.ZoneA, topic) }
	for _, read := range []string{
		"diskless_az=%s", "app,diskless_az=%s", "app diskless_az=%s", "diskless_az=%s,app", "diskless_az=%s-consumer-1",
		"diskless_az=%s,diskless_az=use1-az1",
	} {
		for _, zone := range harness.Zones() {
			b.checkLeadersIn(t, zone, as(fmt.Sprintf(read, zone)))
		}
	}
	untagged := leaders(t, as("app"))
	for _, unread := range []string{"app|diskless_az=%s", "diskless_az=%s|app", "diskless_az=,diskless_az=%s"} {
		for _, zone := range harness.Zones() {
			if got := leaders(t, as(fmt.Sprintf(unread, zone))); !slices.Equal(got, untagged) {
				t.Errorf("%q is shown the leaders %v, want those of no tag, %v", fmt.Sprintf(unread, zone), got, untagged)
			}
		}
	}

	tagged := named("diskless_az=use1-az2", b.Bootstrap(), harness.ZoneA, managed.newTopic(t))
	b.checkLeadersIn(t, harness.ZoneB, tagged)
	for _, p := range shown(t, tagged) {
		if !slices.Equal(b.zonesOf(p.ISR), harness.Zones()) {
			t.Errorf("managed partition %d has the replicas %v in sync, want one in each zone", p.Partition, p.ISR)
		}
	}
}

func (b backend) tagIsReadableInAnyID(t *testing.T) {
	proxy, topic := b.startProxy(t, config{mode: "steer"}), b.newTopic(t)
	for _, id := range []string{
		"", "app", "team|app", "team app", "team,app", "team|app,v2", "team|diskless_az=use1-az1",
		"diskless_az=use1-az1|app", "diskless_az=,app",
	} {
		for _, zone := range harness.Zones() {
			b.checkLeadersIn(t, zone, named(id, proxy.Bootstrap(), zone, topic))
		}
	}
	// A tag that the brokers can read beats the address.
	b.checkLeadersIn(t, harness.ZoneC, named("diskless_az=use1-az3-consumer-1", proxy.Bootstrap(), harness.ZoneA, topic))
}

// suffixedTagIsTrimmed covers Streams and Connect, which add to client.id. Only the tags tell these clients' zones.
// A proxy that mixes up their leaders takes each for a follower's reader, and sends it away or claims a saving.
func (b backend) suffixedTagIsTrimmed(t *testing.T) {
	proxy, topic := b.startProxy(t, config{mode: "observe"}), b.newTopic(t)
	var readers []reader
	var flows []flow
	for _, bootstrap := range []string{proxy.Bootstrap(), b.Bootstrap()} {
		for _, zone := range harness.Zones() {
			id := fmt.Sprintf("%s,diskless_az=%s-consumer-1", harness.NewName("client"), zone)
			r := b.read(t, harness.FranzGo{}, named(id, bootstrap, harness.NoZone, topic))
			r.source = zone
			readers, flows = append(readers, r), append(flows, r.flow)
		}
	}
	feed := b.FeedWith(t, topic, busyFeed())
	checkLocal(t, flows, measure(flows, steadyWindow()))
	feed.Stop(t)
	for _, r := range readers {
		feed.Verify(t, r.Reader)
	}
	metrics := proxy.Metrics(t)
	if saving := metrics.Saving(t); saving != 0 {
		t.Errorf("the proxy only observes, and claims to have saved %.0f bytes", saving)
	}
	for _, r := range readers[:len(harness.Zones())] {
		local := metrics.Sum(t, "traffic_bytes_total", harness.Label("client_zone", r.source), harness.Label("broker_zone", r.source), harness.Label("direction", "to_client"))
		if read := float64(r.meter.Reads().Total()); local < 0.95*read {
			t.Errorf("the proxy counts %.0f bytes read within %s, and the brokers %.0f:\n%s", local, r.source, read, metrics.LinesWith("zoneproxy_traffic_bytes_total{"))
		}
	}
}

// classicBesideDiskless reads both kinds of topic on one connection. The classic one needs hints.
func (b backend) classicBesideDiskless(t *testing.T) {
	classic, diskless := b.CreateTopic(t, []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2}), b.newTopic(t)
	client := harness.NewClient(b.startProxy(t, config{mode: "steer"}).Bootstrap(), harness.ZoneA, classic)
	both := harness.Consume(t, harness.FranzGo{Options: []kgo.Opt{kgo.ConsumeTopics(classic, diskless)}}, client)
	feeds := []*harness.Feed{b.Feed(t, classic), b.Feed(t, diskless)}
	b.Meter(client.ID).RequireLocalReads(t, harness.ZoneA, steadyWindow())
	for _, feed := range feeds {
		feed.Verify(t, both)
	}
}
