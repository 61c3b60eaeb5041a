package faults

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// The dead broker holds no partition of the topic, so nothing but its coordinator's loss can tell a member of it.
func TestCoordinatorDies(t *testing.T) {
	cluster := startCluster(t)
	coordinator := cluster.In(harness.ZoneC)
	s := scene{Cluster: cluster, topic: cluster.CreateTopic(t, []int32{1, 2}, []int32{2, 1})}
	s.feed = s.Feed(t, s.topic)
	for partition := range int32(3) {
		s.Reassign(t, offsetsTopic, partition, coordinator.ID, 1, 2)
	}
	var pairs []pair
	var all []*subject
	for _, driver := range append(hinted(), []harness.Consumer{harness.KafkaJS{}, harness.KafkaPython{}}...) {
		if _, isSarama := driver.(harness.Sarama); isSarama {
			// It hands its caller the refused dial, with or without a proxy.
			driver = harness.Sarama{OnGroupError: func(err error) { t.Log(err) }}
		}
		p := s.startPair(t, driver, false)
		pairs, all = append(pairs, p), append(all, p.proxied, p.direct)
	}
	heartbeats := func(c *subject) harness.ByZone { return c.meter.Requests(kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat) }
	joins := func(c *subject) int64 { return c.meter.Requests(kmsg.JoinGroup).Total() }
	joinsBefore := map[*subject]int64{}
	for _, c := range all {
		c.AwaitProgress(t, 1)
		harness.Eventually(t, harness.Patience, "a member is at its coordinator", func() error {
			if sent := heartbeats(c); sent[harness.ZoneC] == 0 {
				return fmt.Errorf("its heartbeats are %v", sent)
			}
			return nil
		})
		joinsBefore[c] = joins(c)
	}

	coordinator.Kill(t)
	coordinator.AwaitListed(t, false)
	before, backAfter := map[*subject]int64{}, map[*subject]time.Duration{}
	for _, c := range all {
		before[c] = heartbeats(c).Total()
	}
	// One heartbeat may be the one that is refused.
	watch(all, 100*time.Millisecond, func(c *subject, elapsed time.Duration) bool {
		if heartbeats(c).Total() > before[c]+1 {
			backAfter[c] = elapsed
		}
		return backAfter[c] > 0
	})
	for _, p := range pairs {
		t.Run(p.name, func(t *testing.T) {
			got, control := backAfter[p.proxied], backAfter[p.direct]
			t.Logf("at its new coordinator %s after the cluster knew (directly %s)", describe(got), describe(control))
			if got == 0 || got > cmp.Or(control, watchLimit)+recoveryLimit {
				t.Errorf("want it there within %s of the control", recoveryLimit)
			}
			if keptItsPlace := control > 0 && joins(p.direct) == joinsBefore[p.direct]; !keptItsPlace {
				t.Log("it loses its place in the group with no proxy too, and may then repeat records")
				s.feed.AwaitDelivery(t, harness.Patience, p.proxied.Reader)
				return
			}
			if more := joins(p.proxied) - joinsBefore[p.proxied]; more > 0 {
				t.Errorf("it joined again %d times, and directly never", more)
			}
			s.feed.Verify(t, p.proxied.Reader)
		})
	}
}
