package estimate

import (
	"cmp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	// shortDuration is half the default. It will do for groups that keep up, whose commits' timing does not matter.
	shortDuration = 30 * time.Second
	steered       = 6 * time.Second
	mebibyte      = "1048576"
)

// scene is one topic with its clients, alone on the cluster since the taps do not tell topics apart.
type scene struct {
	name     string
	replicas int
	settings harness.Properties
	load     load
	backlog  int
	duration time.Duration
	groups   []group
	// shrinks says that the logs must lose bytes while they are watched.
	shrinks bool
}

var (
	everywhere = harness.Zones()
	onlyA      = []harness.Zone{harness.ZoneA}
	skewed     = load{zones: everywhere, weights: []int{3, 1, 2}}
	even       = load{zones: onlyA, weights: []int{1, 1, 1, 1, 1, 1}}
	// roundRobin deals alike at each start. A sticky assignor goes by who joins first, so
	// what crosses would change at the move to a proxy for reasons that are not the proxy's.
	roundRobin = harness.FranzGo{Options: []kgo.Opt{kgo.Balancers(kgo.RoundRobinBalancer())}}
)

func TestAccuracy(t *testing.T) {
	play(t, harness.ClusterOptions{}, "off",
		scene{name: "compressed", replicas: 3, load: load{everywhere, skewed.weights, kgo.ZstdCompression()},
			groups: []group{{name: "classic", driver: harness.Java{}, zones: everywhere[1:]}, {name: "noop", driver: harness.FranzGo{}, zones: onlyA, rack: "noop"}}},
		scene{name: "compacted", replicas: 3, load: skewed, shrinks: true,
			settings: harness.Properties{"cleanup.policy": "compact", "segment.bytes": mebibyte},
			groups:   []group{{name: "kip848", driver: harness.Java{Protocol: harness.KIP848}, zones: everywhere[1:]}}},
		scene{name: "retention", replicas: 3, load: skewed, shrinks: true,
			settings: harness.Properties{"retention.bytes": "8388608", "segment.bytes": mebibyte}, backlog: 4000,
			groups: []group{{name: "round robin", driver: roundRobin, zones: []harness.Zone{harness.ZoneB, harness.ZoneWithoutBroker}}}},
		scene{name: "lagging", replicas: 3, load: load{zones: onlyA, weights: []int{1, 1, 1}}, backlog: 20_000, duration: time.Minute,
			groups: []group{{name: "slow", driver: slow{5 * time.Millisecond}, zones: onlyA}}},
		scene{name: "two replicas", replicas: 2, load: even,
			groups: []group{{name: "range", driver: harness.Java{}, zones: everywhere}, {name: "round robin", driver: roundRobin, zones: everywhere[1:]}}},
		scene{name: "one replica", replicas: 1, load: even,
			groups: []group{{name: "range", driver: harness.Java{}, zones: everywhere[1:]}, {name: "kip848", driver: harness.Java{Protocol: harness.KIP848}, zones: onlyA}}},
	)
}

func TestAccuracyWithTheSelector(t *testing.T) {
	play(t, harness.ClusterOptions{Selector: true}, "rack_aware", scene{name: "racks", replicas: 3, load: skewed, groups: []group{
		{name: "right rack", driver: harness.Java{}, zones: onlyA, rack: harness.ZoneA},
		{name: "wrong rack", driver: harness.Java{Protocol: harness.KIP848}, zones: onlyA, rack: harness.ZoneB},
		{name: "no rack", driver: harness.FranzGo{}, zones: onlyA},
	}})
}

func play(t *testing.T, options harness.ClusterOptions, selector string, scenes ...scene) {
	options.TapReplication = true
	options.Properties = harness.Properties{
		"log.initial.task.delay.ms": "0", "log.retention.check.interval.ms": "1000", "log.cleaner.backoff.ms": "1000",
		// A busy machine must not get a broker fenced, which would undo the scenes' placement of leaders.
		"broker.session.timeout.ms": "60000",
	}
	harness.ProxyBinary(t)
	cluster := harness.StartCluster(t, options)
	cluster.AwaitCoordinators(t)
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) { s.play(t, cluster, selector) })
	}
}

func (s scene) createTopic(t *testing.T, cluster *harness.Cluster) string {
	topic, assignment := harness.NewName("topic"), cluster.Spread(len(s.load.weights))
	for p := range assignment {
		assignment[p] = assignment[p][:s.replicas]
	}
	cluster.CreateNamedTopic(t, topic, s.settings.With(harness.Properties{"min.insync.replicas": "1"}), assignment...)
	s.load.fill(t, cluster, topic, s.backlog)
	return topic
}

func (s scene) startGroups(t *testing.T, cluster *harness.Cluster, bootstrap, topic string) (running []members) {
	for _, g := range s.groups {
		running = append(running, g.start(t, bootstrap, topic))
	}
	for _, m := range running {
		m.settle(t, cluster)
	}
	return running
}

// play estimates while the groups read directly, and then moves them to a proxy to see what that saves.
func (s scene) play(t *testing.T, cluster *harness.Cluster, selector string) {
	topic := s.createTopic(t, cluster)
	producers := s.load.start(t, cluster, topic)
	running := s.startGroups(t, cluster, cluster.Bootstrap(), topic)

	sizeBefore, own := logBytes(t, cluster, topic), cluster.Meter("zoneproxy")
	own.Reset()
	began := time.Now()
	writeTaps, replicationTaps, readTaps := tap(cluster, kmsg.Produce, producers), tap(cluster, kmsg.Fetch, followers(cluster)), tapGroups(cluster, running)
	got := estimate(t, cluster.Bootstrap(), "--duration", cmp.Or(s.duration, shortDuration).String())
	seconds := time.Since(began).Seconds()
	writes, replication, direct := writeTaps.over(seconds), replicationTaps.over(seconds), readAll(readTaps, seconds)

	requireReadOnly(t, own)
	if len(got.Gaps) > 0 || got.Selector.State != selector {
		t.Errorf("got gaps %+v and selector %q, want none and %q", got.Gaps, got.Selector.State, selector)
	}
	if grown := logBytes(t, cluster, topic) - sizeBefore; s.shrinks && grown > float64(s.replicas)*writes.all*seconds/2 {
		t.Errorf("the logs grew by %.0f bytes, so too little was deleted", grown)
	}
	for _, g := range s.groups {
		if _, lags := g.driver.(slow); lags && lag(t, cluster, g.id(topic), topic) < int64(s.backlog) {
			t.Errorf("%s has caught up", g.name)
		}
	}
	agree(t, "replication", got.Replication, replication.crossed, max(replication.all, writes.all))
	agree(t, "writes", got.Writes, writes.crossed, writes.all)

	var reads, saved, all float64
	for i, crossing := range s.steeredCrossing(t, cluster, topic, running) {
		row, savedHere := named(got.Groups, s.groups[i].id(topic)), direct[i].crossed-crossing*direct[i].all
		agree(t, "reads of "+s.groups[i].name, row.Reads, direct[i].crossed, direct[i].all)
		agree(t, "saving of "+s.groups[i].name, row.Savable, savedHere, direct[i].all)
		reads, saved, all = reads+direct[i].crossed, saved+savedHere, all+direct[i].all
	}
	agree(t, "reads", got.Reads, reads, all)
	agree(t, "saving", got.Savable, saved, all)
}

// steeredCrossing gives the share of each group's bytes that still crosses through a proxy.
func (s scene) steeredCrossing(t *testing.T, cluster *harness.Cluster, topic string, direct []members) (shares []float64) {
	for _, m := range direct {
		m.stop()
	}
	running := s.startGroups(t, cluster, cluster.StartProxy(t).Bootstrap(), topic)
	readTaps := tapGroups(cluster, running)
	time.Sleep(steered)
	for i, read := range readAll(readTaps, steered.Seconds()) {
		if read.all < 100e3 {
			t.Fatalf("%s read only %.0f bytes a second through the proxy", s.groups[i].name, read.all)
		}
		shares = append(shares, read.crossed/read.all)
	}
	return shares
}

func tapGroups(cluster *harness.Cluster, running []members) (all []taps) {
	for _, m := range running {
		all = append(all, tap(cluster, kmsg.Fetch, m.clients))
	}
	return all
}

func readAll(all []taps, seconds float64) (rates []counted) {
	for _, one := range all {
		rates = append(rates, one.over(seconds))
	}
	return rates
}

// logBytes is the size of all a topic's replicas.
func logBytes(t *testing.T, cluster *harness.Cluster, topic string) (sum float64) {
	dirs, err := cluster.Admin.DescribeAllLogDirs(t.Context(), nil)
	harness.Must(t, "describing the logs", err)
	dirs.Each(func(dir kadm.DescribedLogDir) {
		for _, log := range dir.Topics[topic] {
			sum += float64(log.Size)
		}
	})
	return sum
}
