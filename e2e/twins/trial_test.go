package twins

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// A way is how a twin reaches the brokers. A proxy's is named for its mode.
type way string

const (
	steer   way = "steer"
	observe way = "observe"
	direct  way = "direct"
)

// home is the applications' zone.
const home = harness.ZoneB

// A trial takes three twins through the same steps, on one topic.
type trial struct {
	site
	t       *testing.T
	library app.Library
	topic   *topic
	// options are those of every member, apart from its names and addresses.
	options   app.Options
	groupless bool
	// twins begins with the steered one, so that it is the first to act after a write.
	twins            []*twin
	steered, control *twin
}

// A twin is one group of applications, most often of one.
type twin struct {
	way       way
	id        string // begins each member's client.id
	group     string
	bootstrap string
	members   []*member
}

type member struct {
	*app.App
	id      string
	stopped bool
	left    int // how many events it had when it was told to stop
	// mark is how many events it had at the last seek or rebalance. Waits look only at later ones.
	mark int
	// raced are the spans of events in which a write raced a seek, so that its records may or may not show.
	raced [][2]int
}

func (s site) newTrial(t *testing.T, library app.Library) *trial {
	tr := &trial{site: s, t: t, library: library}
	offsets := rand.Int32N(sharedOffsetsPartitions)
	for _, way := range []way{steer, observe, direct} {
		tw := &twin{way: way, id: harness.NewName(string(way)), group: s.NewGroupOn(offsets), bootstrap: s.Bootstrap()}
		if way != direct {
			tw.bootstrap = s.proxies[way].Bootstrap()
		}
		tr.twins = append(tr.twins, tw)
	}
	tr.steered, tr.control = tr.twins[0], tr.twins[2]
	return tr
}

// readsAtHome reports whether the steered twin is hinted or routed. SCRAM cannot be repeated at a follower.
func (tr *trial) readsAtHome() bool { return tr.library.Hinted || tr.options.User == "" }

func (tr *trial) proxied() []*twin { return tr.twins[:2] }

func (tr *trial) createTopic(replicas [][]int32) {
	tr.topic = newTopic(tr.t, tr.Cluster, replicas)
	tr.topic.create()
}

// A joiner is a member to add to each twin.
type joiner struct {
	library  app.Library
	zone     harness.Zone
	directly bool   // whatever its twin's way
	after    func() // runs just before the start
}

// start adds a member at home to each twin.
func (tr *trial) start() { tr.join(joiner{library: tr.library, zone: home}) }

// join returns once the partitions are shared out.
func (tr *trial) join(j joiner) {
	tr.t.Helper()
	tr.mark()
	tr.boot(j)
	tr.awaitOwners()
}

func (tr *trial) boot(j joiner) {
	j.library.Install(tr.t)
	tr.booting <- struct{}{}
	defer func() { <-tr.booting }()
	if j.after != nil {
		j.after()
	}
	for _, tw := range tr.twins {
		options := tr.options
		options.Bootstrap, options.Zone, options.Topic = tw.bootstrap, j.zone, tr.topic.name
		options.ID = tw.memberID(len(tw.members))
		if j.directly {
			options.Bootstrap = tr.Bootstrap()
		}
		if !tr.groupless {
			options.Group = tw.group
		}
		tw.members = append(tw.members, &member{App: app.Start(tr.t, j.library, options), id: options.ID})
	}
	tr.await("a first request", func(tw *twin) error {
		if tr.Meter(tw.newest().id).Requests(kmsg.Metadata, kmsg.FindCoordinator).Total() == 0 {
			return fmt.Errorf("the brokers have not heard from %s", tw.newest().id)
		}
		return nil
	})
}

// leave stops each twin's newest member, and returns once the others have its partitions.
func (tr *trial) leave() {
	tr.t.Helper()
	tr.mark()
	tr.stopNewest()
	tr.awaitOwners()
}

func (tr *trial) stopNewest() {
	for _, tw := range tr.twins {
		m := tw.newest()
		m.stopped, m.left = true, len(m.Events())
		m.Stop(tr.t)
	}
}

func (tr *trial) mark() {
	for _, tw := range tr.twins {
		for _, m := range tw.members {
			m.mark = len(m.Events())
		}
	}
}

// tell gives a command to each twin's first member.
func (tr *trial) tell(command func(*app.App)) {
	for _, tw := range tr.twins {
		command(tw.members[0].App)
	}
}

// seek is tell for a command after which earlier records and ends no longer count as read.
func (tr *trial) seek(command func(*app.App, testing.TB)) {
	for _, tw := range tr.twins {
		m := tw.members[0]
		before := len(m.Events())
		command(m.App, tr.t)
		m.mark = before + slices.IndexFunc(m.Events()[before:], is(app.Applied))
	}
}

func (tw *twin) memberID(index int) string { return fmt.Sprintf("%s-%d", tw.id, index) }

func (tw *twin) newest() *member { return tw.members[len(tw.members)-1] }

func (tw *twin) running() []*member {
	return slices.DeleteFunc(slices.Clone(tw.members), func(m *member) bool { return m.stopped })
}

// compared leaves out what a member saw on its way out, and the records and ends of a race.
func (m *member) compared() (events []app.Event) {
	for i, e := range m.Events() {
		raced := slices.ContainsFunc(m.raced, func(span [2]int) bool { return span[0] <= i && i < span[1] })
		if raced && is(app.Record, app.End)(e) || m.stopped && i >= m.left && e.Kind != app.Error {
			continue
		}
		events = append(events, e)
	}
	return events
}

func is(kinds ...app.Kind) func(app.Event) bool {
	return func(e app.Event) bool { return slices.Contains(kinds, e.Kind) }
}
