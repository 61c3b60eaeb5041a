package twins

import (
	"runtime"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const (
	saslPort = 9093
	// Groups keep their offsets in the first partitions, one for each broker. Each of the others
	// is lent to one group at a time, whose coordinator can then move alone.
	sharedOffsetsPartitions = 3
	offsetsPartitions       = 15
)

// A site is a cluster with a proxy in each mode, all with default settings.
type site struct {
	*harness.Cluster
	// twoAtHome is set if the applications' zone has two brokers.
	twoAtHome bool
	proxies   map[way]*harness.Proxy
	// eager steers quiet consumers too.
	eager *harness.Proxy
	// running and booting bound the load, so that no result comes from a lack of CPU.
	running, booting chan struct{}
	spareOffsets     chan int32
}

// A scenario is one thing that happens to an application.
type scenario struct {
	name  string
	quick bool // part of the short form, and played with two brokers at home
	// cases starts one parallel test for each library that has the API for it.
	cases func(site, *testing.T)
	alone bool // it changes the whole cluster or measures time
}

func scenarios() []scenario {
	return []scenario{
		{name: "ends", cases: site.ends, quick: true, alone: true},
		{name: "quota", cases: site.quota, alone: true},
		{name: "bypass", cases: site.bypass},
		{name: "restart", cases: site.rollingRestart},
		{name: "assignors", cases: site.assignors},
		{name: "recreated", cases: site.recreated},
		{name: "backlog", cases: site.backlog, quick: true},
		{name: "compressed", cases: site.compressed, quick: true},
		{name: "seeks", cases: site.seeks, quick: true},
		{name: "rebalance", cases: site.rebalance, quick: true},
		{name: "pause", cases: site.pause, quick: true},
		{name: "out-of-range", cases: site.outOfRange, quick: true},
	}
}

func TestTwins(t *testing.T) {
	t.Run("plain", func(t *testing.T) { startSite(t, harness.ClusterOptions{}).play(t) })
	if !testing.Short() {
		t.Run("selector", func(t *testing.T) { startSite(t, harness.ClusterOptions{Selector: true}).play(t) })
		t.Run("two-at-home", func(t *testing.T) { startSite(t, harness.ClusterOptions{NodeIDs: []int32{1, 2, 3, 4, 5}}).play(t) })
	}
}

func startSite(t *testing.T, options harness.ClusterOptions) site {
	options.TapReplication, options.OffsetsPartitions = true, offsetsPartitions
	s := site{
		Cluster:      harness.StartCluster(t, zonenet.WithSASL(options, "SASL_PLAINTEXT", saslPort, 0)),
		twoAtHome:    len(options.NodeIDs) > len(harness.Zones()),
		running:      make(chan struct{}, 6*runtime.NumCPU()),
		booting:      make(chan struct{}, runtime.NumCPU()),
		spareOffsets: make(chan int32, offsetsPartitions),
	}
	s.proxies = map[way]*harness.Proxy{steer: s.StartProxy(t), observe: s.StartProxy(t, "--mode", "observe")}
	s.eager = s.StartProxy(t, "--steer-above", "0")
	for partition := int32(sharedOffsetsPartitions); partition < offsetsPartitions; partition++ {
		s.spareOffsets <- partition
	}
	s.AwaitCoordinators(t)
	return s
}

func (s site) play(t *testing.T) {
	for _, scenario := range scenarios() {
		if (testing.Short() || s.twoAtHome) && !scenario.quick {
			continue
		}
		t.Run(scenario.name, func(t *testing.T) {
			if !scenario.alone {
				t.Parallel()
			}
			scenario.cases(s, t)
		})
	}
}

// libraries are all that there are, or in the short form the newest of some.
func libraries() []app.Library {
	if !testing.Short() {
		return app.Libraries()
	}
	return []app.Library{newest("java"), newest("confluent-kafka"), newest("franz-go"), newest("kafkajs")}
}

// newest relies on the order of app.Libraries.
func newest(name string) app.Library {
	for _, library := range app.Libraries() {
		if library.Name == name && !library.KIP848 {
			return library
		}
	}
	panic("no library " + name)
}

// parallel runs a case once there is room for it.
func (s site) parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		s.running <- struct{}{}
		t.Cleanup(func() { <-s.running })
		test(t)
	})
}

// each plays a script with every library that can, under the library's name and then the variant's, if any.
func (s site) each(t *testing.T, variant string, can func(app.Library) bool, script func(*trial)) {
	for _, library := range libraries() {
		if !can(library) {
			continue
		}
		name := library.String()
		if variant != "" {
			name += "/" + variant
		}
		s.parallel(t, name, func(t *testing.T) { script(s.newTrial(t, library)) })
	}
}

func anyLibrary(app.Library) bool { return true }
func pauses(l app.Library) bool   { return l.Pauses }
func seeks(l app.Library) bool    { return l.Seeks || l.SeeksInGroup }
