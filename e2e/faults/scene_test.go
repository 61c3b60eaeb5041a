package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	// recoveryLimit runs from the moment that the cluster knows of the fault. It includes
	// a search for the coordinator, which a library may begin at the faulty broker when a commit fails.
	recoveryLimit = 10 * time.Second
	// watchLimit is how long a client is watched before it is reported as stalled.
	watchLimit = 45 * time.Second

	offsetsTopic = "__consumer_offsets"
)

// hinted libraries are steered to the follower.
func hinted() []harness.Consumer {
	return []harness.Consumer{
		harness.Java{}, harness.Java{Protocol: harness.KIP848}, harness.FranzGo{}, harness.Sarama{}, harness.Kcat{}, harness.ConfluentKafka{},
	}
}

// routed libraries stay with the leaders, and the proxy fetches from the follower for them.
func routed() []harness.Consumer {
	return []harness.Consumer{harness.KafkaJS{}, harness.KafkaPython{}, harness.KafkaGo{}, harness.Aiokafka{}}
}

// A scene is a cluster whose ZoneA broker follows a busy topic.
type scene struct {
	*harness.Cluster
	follower *harness.Broker
	topic    string
	replicas [][]int32
	feed     *harness.Feed
}

type fault struct {
	// inject returns once the cluster knows.
	inject, repair func(*testing.T, scene)
}

// A subject is one library's consumer.
type subject struct {
	*harness.Reader
	meter *harness.Meter

	readingAfter, localAfter time.Duration // 0 if not within watchLimit
}

// A pair is one library through a proxy, and its twin that connects directly.
// If the proxy hints the library, the twin is steered by client.rack.
type pair struct {
	name            string
	hinted          bool
	proxied, direct *subject
}

func run(t *testing.T, f fault) {
	s := newScene(t, startCluster(t), []int32{2, 1, 3}, []int32{3, 1, 2})
	var pairs []pair
	var all, steered []*subject
	for _, driver := range hinted() {
		p := s.startPair(t, driver, true)
		pairs, steered = append(pairs, p), append(steered, p.proxied, p.direct)
	}
	for _, driver := range routed() {
		p := s.startPair(t, driver, false)
		pairs, steered = append(pairs, p), append(steered, p.proxied)
	}
	for _, p := range pairs {
		p.proxied.AwaitProgress(t, 1)
		p.direct.AwaitProgress(t, 1)
		all = append(all, p.proxied, p.direct)
	}
	for _, c := range steered {
		c.meter.AwaitLocalReads(t, harness.ZoneA, harness.Patience)
	}

	f.inject(t, s)
	s.watchReading(all)
	f.repair(t, s)
	s.AwaitInSync(t, s.topic)
	watchLocality(steered)

	for _, p := range pairs {
		t.Run(p.name, func(t *testing.T) {
			t.Logf("reading %s after the cluster knew (directly %s)", describe(p.proxied.readingAfter), describe(p.direct.readingAfter))
			twinLocal, limit := "never", routedRecoveryLimit
			if p.hinted {
				twinLocal, limit = describe(p.direct.localAfter), recoveryLimit
			}
			if after := p.proxied.readingAfter; after == 0 || after > limit {
				t.Errorf("want it reading within %s", limit)
			}
			t.Logf("local %s after the follower was back (directly %s)", describe(p.proxied.localAfter), twinLocal)
			if p.proxied.localAfter == 0 {
				t.Errorf("want it local within %s", watchLimit)
			}
			s.feed.Verify(t, p.proxied.Reader)
			p.proxied.meter.RequireOnlyProxied(t)
		})
	}
}

func startCluster(t *testing.T, ids ...int32) *harness.Cluster {
	cluster := harness.StartCluster(t, harness.ClusterOptions{
		NodeIDs: ids, Selector: true, SeparateController: true, TapReplication: true,
		Properties: harness.Properties{"broker.session.timeout.ms": "5000", "replica.lag.time.max.ms": "6000"},
	})
	// The first lookup of a coordinator creates the topic.
	harness.Eventually(t, harness.Patience, "creating "+offsetsTopic, func() error {
		return cluster.Admin.FindGroupCoordinators(t.Context(), "any").Error()
	})
	return cluster
}

func newScene(t *testing.T, cluster *harness.Cluster, replicas ...[]int32) scene {
	s := scene{Cluster: cluster, replicas: replicas}
	s.follower = s.In(harness.ZoneA)
	s.topic = s.CreateTopic(t, replicas...)
	s.feed = s.Feed(t, s.topic)
	// The follower replicates every group's offsets but coordinates none: losing
	// a coordinator takes each library its own time, and has a test of its own.
	s.Reassign(t, offsetsTopic, 0, 2, 1, 3)
	s.Reassign(t, offsetsTopic, 1, 3, 1, 2)
	s.Reassign(t, offsetsTopic, 2, 3, 2, 1)
	return s
}

// startPair gives the proxied client a proxy of its own, which can learn nothing from the others.
func (s scene) startPair(t *testing.T, driver harness.Consumer, hinted bool) pair {
	var twinRack harness.Zone
	if hinted {
		twinRack = harness.ZoneA
	}
	return pair{driver.String(), hinted, s.consume(t, driver, s.StartProxy(t).Bootstrap(), ""), s.consume(t, driver, s.Bootstrap(), twinRack)}
}

func (s scene) consume(t *testing.T, driver harness.Consumer, bootstrap string, rack harness.Zone) *subject {
	client := harness.NewClient(bootstrap, harness.ZoneA, s.topic)
	client.Group, client.Rack = harness.NewName("group"), string(rack)
	return &subject{Reader: harness.Consume(t, driver, client), meter: s.Meter(client.ID)}
}

// watchReading times each subject until it has, from both partitions, a record acknowledged from now on.
func (s scene) watchReading(subjects []*subject) {
	newest := slices.Max(s.feed.Acknowledged())
	watch(subjects, 100*time.Millisecond, func(c *subject, elapsed time.Duration) bool {
		fresh := map[int32]bool{}
		for _, record := range c.Records() {
			if number, _ := s.feed.Number(record.Value); number > newest {
				fresh[record.Partition] = true
			}
		}
		if len(fresh) == 2 {
			c.readingAfter = elapsed
		}
		return c.readingAfter > 0
	})
}

// watchLocality times each subject until it has read records for a second, from its own zone alone.
func watchLocality(subjects []*subject) {
	earlier := map[*subject]harness.ByZone{}
	watch(subjects, time.Second, func(c *subject, elapsed time.Duration) bool {
		now := c.meter.Reads()
		if before, ok := earlier[c]; ok {
			if reads := now.Minus(before); reads.Total() > 4*harness.RecordSize && reads.Share(harness.ZoneA) >= harness.LocalShare {
				c.localAfter = elapsed
			}
		}
		earlier[c] = now
		return c.localAfter > 0
	})
}

func watch(subjects []*subject, interval time.Duration, done func(*subject, time.Duration) bool) {
	waiting := slices.Clone(subjects)
	for start := time.Now(); len(waiting) > 0 && time.Since(start) < watchLimit; time.Sleep(interval) {
		waiting = slices.DeleteFunc(waiting, func(c *subject) bool { return done(c, time.Since(start)) })
	}
}

func describe(d time.Duration) string {
	if d == 0 {
		return "not even " + watchLimit.String()
	}
	return d.Round(100 * time.Millisecond).String()
}
