package diskless

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// newGroupIn names a new group whose coordinator is in the zone.
func (b backend) newGroupIn(t *testing.T, zone harness.Zone) (group string) {
	harness.Eventually(t, harness.Patience, "a group is coordinated in "+string(zone), func() error {
		group = harness.NewName("group")
		found := b.Admin.FindGroupCoordinators(t.Context(), group)[group]
		if zones := b.zonesOf([]int32{found.NodeID}); found.Err != nil || len(zones) == 0 || zones[0] != zone {
			return fmt.Errorf("the last is on %+v", found)
		}
		return nil
	})
	return group
}

// reloadSparesTheCoordinator moves group members away from their coordinator's zone, and back.
// On AutoMQ that also moves them from a partition's owner to a broker that lags it.
func (b backend) reloadSparesTheCoordinator(t *testing.T) {
	proxy, topic := b.startProxy(t, config{mode: "steer"}), b.newTopic(t)
	join := func(r route, driver harness.Consumer) reader {
		c := r.client(driver, harness.ZoneA, topic)
		c.Group = b.newGroupIn(t, harness.ZoneA)
		c.Rack = string(harness.ZoneC) // wrong, as in a config that all zones share
		return b.read(t, driver, c)
	}
	var members, controls []reader
	var flows []flow
	drivers := []harness.Consumer{harness.Java{}, harness.KafkaGo{}, harness.FranzGo{}, harness.Sarama{}, harness.ConfluentKafka{}}
	for i, driver := range drivers {
		members, controls = append(members, join(via(proxy.Bootstrap()), driver)), append(controls, join(via(b.Bootstrap()), driver))
		flows = append(flows, members[i].flow)
	}
	feed := b.FeedWith(t, topic, busyFeed())

	// A member that loses its coordinator looks for it again, and one whose replicas change racks rejoins.
	searches := func(r reader) int64 { return r.meter.Requests(kmsg.FindCoordinator).Total() }
	joins := func(r reader) int64 { return r.meter.Requests(kmsg.JoinGroup).Total() }
	before, joinsBefore := map[*harness.Reader]int64{}, map[*harness.Reader]int64{}
	for _, r := range append(members, controls...) {
		feed.AwaitDelivery(t, harness.Patience, r.Reader)
		harness.Eventually(t, harness.Patience, "the "+r.name+" has joined", func() error {
			if len(r.Records()) == 0 {
				return errors.New("it has no record")
			}
			return nil
		})
		before[r.Reader], joinsBefore[r.Reader] = searches(r), joins(r)
	}
	for shift := 1; shift <= len(harness.Zones()); shift++ {
		c := config{mode: "steer", shift: shift}
		harness.Reload(t, c.String(), proxy)
		checkArrival(t, flows, c, time.Now(), followLimit)
	}
	feed.Stop(t)
	for i, r := range members {
		feed.AwaitDelivery(t, harness.Patience, r.Reader)
		control := controls[i]
		// Sarama fetches on its coordinator's connection, which must end for it to move.
		_, sharesOne := drivers[i].(harness.Sarama)
		if got, want := searches(r)-before[r.Reader], searches(control)-before[control.Reader]; got > want && !sharesOne {
			t.Errorf("the %s looked for its coordinator %d times, and directly %d", r.name, got, want)
		}
		if got, want := joins(r)-joinsBefore[r.Reader], joins(control)-joinsBefore[control.Reader]; got > want {
			t.Errorf("the %s rejoined %d times, and directly %d", r.name, got, want)
		}
		if got := repeats(r.Records()); got > 0 {
			t.Errorf("the %s repeated %d records, and directly %d: %s", r.name, got, repeats(control.Records()), rewinds(r.Records()))
		}
	}
}
