package operator

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const saslPort = 9094

// A member is one kind of consumer in a mixed fleet. Its name is also its group's.
type member struct {
	name      string
	driver    harness.Consumer
	rack      string
	quiet     bool
	proxyZone harness.Zone
	sasl      bool
	// saves is set if steering moves it.
	saves bool
}

func mixedFleet() []member {
	beforeHints := kversion.Stable()
	beforeHints.SetMaxKeyVersion(kmsg.Fetch.Int16(), 10)
	return []member{
		{name: "hinted", driver: harness.FranzGo{}, saves: true},
		{name: "old-librdkafka", driver: harness.Kcat{SystemLibrary: true}, saves: true},
		{name: "old-fetch", driver: harness.FranzGo{Options: []kgo.Opt{kgo.MaxVersions(beforeHints)}}, saves: true},
		{name: "right-rack", driver: harness.FranzGo{}, rack: string(home), saves: true},
		{name: "noop", driver: harness.FranzGo{}, rack: "noop"},
		{name: "overridden", driver: harness.FranzGo{}},
		{name: "quiet", driver: harness.FranzGo{}, quiet: true},
		{name: "scram-hinted", driver: zonenet.FranzGoLogin("SCRAM-SHA-256"), sasl: true, saves: true},
		{name: "scram-old", driver: zonenet.FranzGoLogin("SCRAM-SHA-256", kgo.SoftwareNameAndVersion("homegrown", "1.0")), sasl: true},
		{name: "wrong-zone", driver: harness.FranzGo{}, proxyZone: harness.ZoneB},
	}
}

// A fleet is every member under one mode.
type fleet struct {
	plain, sasl, misplaced *harness.Proxy
	clients                map[string]harness.Client
	busy, quiet            []*harness.Reader
}

func startFleet(t *testing.T, cluster *harness.Cluster, mode, busyTopic, quietTopic string) *fleet {
	start := func(upstream string, zone harness.Zone) *harness.Proxy {
		return harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", upstream, "--cidr-blocks", harness.ZoneRules,
			"--zone", string(zone), "--mode", mode, "--count-by", "topic,group,user", "--override", "client-id=overridden*,mode=observe"}})
	}
	f := &fleet{
		plain: start(cluster.Bootstrap(), home), sasl: start(cluster.BootstrapOn(saslPort), home), misplaced: start(cluster.Bootstrap(), harness.ZoneB),
		clients: map[string]harness.Client{},
	}
	for _, m := range mixedFleet() {
		client, readers := harness.NewClient(f.proxyOf(m).Bootstrap(), home, busyTopic), &f.busy
		if m.quiet {
			client.Topic, readers = quietTopic, &f.quiet
		}
		client.ID, client.Group, client.Rack = m.name+"-"+client.ID, m.name+"-"+mode, m.rack
		f.clients[m.name], *readers = client, append(*readers, harness.Consume(t, m.driver, client))
	}
	return f
}

func (f *fleet) proxyOf(m member) *harness.Proxy {
	switch {
	case m.sasl:
		return f.sasl
	case m.proxyZone != "":
		return f.misplaced
	}
	return f.plain
}

func (f *fleet) metrics(t *testing.T) harness.Metrics {
	return f.plain.Metrics(t) + f.sasl.Metrics(t) + f.misplaced.Metrics(t)
}

func within(t *testing.T, share float64, what string, metric, outside float64) {
	t.Helper()
	t.Logf("%-28s metric %9.0f, outside %9.0f: %+.2f%%", what, metric, outside, 100*(metric/outside-1))
	if !(math.Abs(metric/outside-1) <= share) {
		t.Errorf("%s: the metric is %.0f, but %.0f was counted outside the proxy", what, metric, outside)
	}
}

// The observed fleet reads from leaders, so the brokers' count of it is also that of a direct one.
func TestForecastOfAMixedFleet(t *testing.T) {
	cluster := harness.StartCluster(t, zonenet.WithSASL(harness.ClusterOptions{}, "SASL_PLAINTEXT", saslPort, 0))
	cluster.AwaitCoordinators(t)
	busyTopic, quietTopic := cluster.CreateTopic(t, cluster.Spread(3)...), cluster.CreateTopic(t, cluster.Spread(3)...)
	awaitReplication(t, cluster, busyTopic)
	observed, steered := startFleet(t, cluster, "observe", busyTopic, quietTopic), startFleet(t, cluster, "steer", busyTopic, quietTopic)
	trickle := cluster.FeedWith(t, quietTopic, harness.FeedOptions{Interval: time.Second, BatchSize: 3, Partitions: []int32{0, 1, 2}})
	options := tenMegabytes()
	options.Limit *= 2
	feed := cluster.FeedWith(t, busyTopic, options)
	feed.Wait(t)
	trickle.Stop(t)
	for _, f := range []*fleet{observed, steered} {
		for source, readers := range map[*harness.Feed][]*harness.Reader{feed: f.busy, trickle: f.quiet} {
			for _, reader := range readers {
				source.Verify(t, reader)
				reader.Stop()
			}
		}
	}

	before, after := observed.metrics(t), steered.metrics(t)
	var saved, savedOfUser, savedByMovers float64
	for _, m := range mixedFleet() {
		via := home
		if m.proxyZone != "" {
			via = m.proxyZone
		}
		direct := crossings(cluster.Meter(observed.clients[m.name].ID).AllTraffic(), home, home)
		gain := direct - crossings(cluster.Meter(steered.clients[m.name].ID).AllTraffic(), home, via)
		if saved += gain; m.sasl && m.saves {
			savedOfUser += gain
		}
		if m.saves {
			within(t, tolerance, "saved by "+m.name, after.SavingBy(t, "group", steered.clients[m.name].Group), gain)
		}
		if m.proxyZone == "" {
			savedByMovers += gain
		}
	}
	within(t, 0.03, "forecast", before.Forecast(t), saved)
	within(t, 0.03, "steering_off", before.Sum(t, "cross_zone_remaining_bytes_total", harness.Label("reason", "steering_off")), savedByMovers)
	within(t, tolerance, "saving", after.Saving(t), saved)
	within(t, tolerance, "saved on the busy topic", after.SavingBy(t, "topic", busyTopic), saved)
	within(t, tolerance, "saved by the user", after.SavingBy(t, "user", zonenet.User), savedOfUser)
	for _, metrics := range []harness.Metrics{before, after} {
		for _, by := range []string{"topic", "group", "user"} {
			for _, bytes := range []string{"_avoided_bytes_total", "_remaining_bytes_total"} {
				if sum, total := metrics.Sum(t, by+bytes), metrics.Sum(t, "cross_zone"+bytes); sum != total {
					t.Errorf("%s%s adds up to %.0f, and the total is %.0f", by, bytes, sum, total)
				}
			}
		}
	}
}

func TestSavingOfBatchReadsAndWideTopics(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	drivers := []harness.Consumer{harness.Java{}, harness.Kcat{}, harness.FranzGo{}, harness.Kcat{SystemLibrary: true}}
	for name, shape := range map[string]struct {
		partitions int32
		harness.FeedOptions
		// live is set if the readers start before the records are written.
		live bool
		// mostlyHeaders is set if a client with no fetch session moves about as many bytes of them as of records.
		mostlyHeaders bool
	}{
		"splits":           {6, harness.FeedOptions{Limit: 6000, BatchSize: 1000, Interval: time.Millisecond}, false, false},
		"wide batch":       {210, harness.FeedOptions{Limit: 210 * 200, BatchSize: 2100, Interval: time.Millisecond}, false, false},
		"wide stream":      {210, harness.FeedOptions{Limit: 210 * 200, BatchSize: 2100, Interval: 500 * time.Millisecond}, true, false},
		"thin wide stream": {210, harness.FeedOptions{Limit: 210 * 30, BatchSize: 21, Interval: 100 * time.Millisecond}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			topic := cluster.CreateTopic(t, cluster.Spread(int(shape.partitions))...)
			for p := range shape.partitions {
				shape.Partitions = append(shape.Partitions, p)
			}
			var feed *harness.Feed
			if !shape.live {
				feed = cluster.FeedWith(t, topic, shape.FeedOptions)
				feed.Wait(t)
			}
			var readers []*harness.Reader
			var checks []func()
			for _, driver := range drivers {
				proxy := cluster.StartProxy(t, "--zone", string(home))
				proxied, twin := harness.NewClient(proxy.Bootstrap(), home, topic), harness.NewClient(cluster.Bootstrap(), home, topic)
				readers = append(readers, harness.Consume(t, driver, proxied), harness.Consume(t, driver, twin))
				checks = append(checks, func() {
					direct, steered := cluster.Meter(twin.ID).AllTraffic(), cluster.Meter(proxied.ID).AllTraffic()
					t.Logf("%s moved %.3f times the direct bytes", driver, float64(steered.Total())/float64(direct.Total()))
					reported, saved := proxy.Metrics(t).Saving(t), crossings(direct, home, home)-crossings(steered, home, home)
					if _, sessionless := driver.(harness.Kcat); !shape.mostlyHeaders && (!shape.live || !sessionless) {
						within(t, tolerance, driver.String(), reported, saved)
						return
					}
					// The proxy cannot see the fetches that a direct client would have added, and so reports too little.
					records := float64(shape.Limit*harness.RecordSize) * 2 / 3
					if t.Logf("%s: %.1f%% of the saving is reported", driver, 100*reported/saved); reported < records || reported > saved*(1+tolerance) {
						t.Errorf("%s: %.0f is reported, want from the records' %.0f to the whole %.0f", driver, reported, records, saved)
					}
				})
			}
			if shape.live {
				feed = cluster.FeedWith(t, topic, shape.FeedOptions)
				feed.Wait(t)
			}
			for _, reader := range readers {
				feed.Verify(t, reader)
			}
			for _, reader := range readers {
				reader.Stop()
			}
			for _, check := range checks {
				check()
			}
		})
	}
}
