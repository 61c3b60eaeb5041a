package twins

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// rebalance makes a consumer that has nothing to commit look its offsets up again, while it is on the follower.
func (s site) rebalance(t *testing.T) {
	s.each(t, "", anyLibrary, func(tr *trial) {
		tr.options.Reset, tr.options.FetchWait = app.Latest, briefWait
		// By default a consumer that reads nothing is left on its leaders.
		tr.steered.bootstrap = s.eager.Bootstrap()
		tr.createTopic(tr.ledElsewhere(2))
		tr.topic.write(batchRecords)
		tr.start()
		tr.awaitPositions()
		tr.await("a fetch at the follower", func(tw *twin) error {
			if tw == tr.steered && tr.Meter(tw.id).Requests(kmsg.Fetch)[home] == 0 {
				return errors.New("it has sent none")
			}
			return nil
		})

		tr.start()
		tr.awaitFetches()
		tr.leave()
		tr.awaitFetches()
		tr.round()
		tr.round()
		tr.requireAgreement()
	})
}

// twoReplicas gives partitions different sets of racks, without which an assignor ignores its members'.
func twoReplicas() [][]int32 { return [][]int32{{1, 2}, {2, 3}, {3, 1}, {2, 1}, {3, 2}, {1, 3}} }

func (s site) assignors(t *testing.T) {
	for _, library := range libraries() {
		for _, assignor := range library.Assignors {
			s.parallel(t, library.String()+"/"+string(assignor), func(t *testing.T) {
				tr := s.newGroupTrial(t, library, assignor)
				tr.createTopic(twoReplicas())
				for _, zone := range []harness.Zone{harness.ZoneB, harness.ZoneC, harness.ZoneA} {
					tr.join(joiner{library: library, zone: zone})
				}
				tr.requireSoundGroup()
			})
		}
	}

	// The first member leads the group, and so runs the assignor. Given racks, that of 3.6.2 can throw.
	current, old := newest("java"), newest("java")
	old.Version = "3.6.2"
	for name, group := range map[string]struct {
		leader joiner
		others app.Library
	}{
		old.String() + "/five-members":              {joiner{library: old}, old},
		old.String() + "/leads-newer":               {joiner{library: old}, current},
		old.String() + "/leads-newer-without-proxy": {joiner{library: old, directly: true}, current},
		current.String() + "/leads-older":           {joiner{library: current}, old},
	} {
		s.parallel(t, name, func(t *testing.T) {
			shareAmongFive(s.newGroupTrial(t, group.leader.library, app.CooperativeSticky), group.leader, group.others)
		})
	}
}

func (s site) newGroupTrial(t *testing.T, library app.Library, assignor app.Assignor) *trial {
	tr := s.newTrial(t, library)
	tr.options.Assignor, tr.options.FetchWait = assignor, briefWait
	if !library.KIP848 {
		tr.options.HeartbeatInterval = time.Second // which is how soon a member learns of a rebalance
	}
	return tr
}

// shareAmongFive creates the topic only once the group is whole, so that one assignment shares all of it out.
func shareAmongFive(tr *trial, leader joiner, others app.Library) {
	tr.options.MetadataMaxAge = 2 * time.Second
	tr.topic = newTopic(tr.t, tr.Cluster, twoReplicas())
	for i, zone := range []harness.Zone{harness.ZoneB, harness.ZoneC, harness.ZoneB, harness.ZoneC, harness.ZoneA} {
		j := joiner{library: others}
		if i == 0 {
			j = leader
		}
		j.zone = zone
		tr.boot(j)
		tr.await("a place in the group", saw(app.Assigned))
	}
	tr.topic.create()
	tr.awaitOwners()
	tr.requireSoundGroup()
}

// requireSoundGroup does not compare who got which partitions, which racks are meant to change.
func (tr *trial) requireSoundGroup() {
	tr.t.Helper()
	for range 2 {
		tr.topic.write(1)
		tr.awaitRecords()
	}
	tr.awaitOwners()
	control := tr.summary(tr.control)
	if len(control.errors) > 0 {
		tr.t.Errorf("the control had errors %v", control.errors)
	}
	for _, tw := range tr.proxied() {
		// A cooperative assignor that skips a round has handed a partition over without revoking it.
		if got := tr.summary(tw); got.assignments() < control.assignments() {
			tr.t.Errorf("the %s twin differs in %s", tw.way, contrast("rebalances", got.rebalances, control.rebalances))
		}
	}
	tr.requireNoWorse()
}
