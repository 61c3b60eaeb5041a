package consumer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

func observing(s *Situation) { s.Mode = routing.Observe }

func TestSelectorThatIgnoresRacksIsNotFought(t *testing.T) {
	for name, change := range map[string]func(*Situation){"observing": observing, "no local replica": func(s *Situation) { s.Zone = "d" }} {
		c := newCluster()
		c.connect(t, 1, change).expect(name, goTo(3), empty, goTo(3))
		c.connect(t, 3, change).expect(name, success, records, success)
	}
}

func TestSelectorThatIgnoresRacksStandsWhileTheLocalFollowerFails(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expect("first sight", goTo(3), empty, goTo(2))
	r.expect("bounced", goTo(3), empty, goTo(3))
	r.expect("held", goTo(3), empty, goTo(3))
	r.wait(firstHold)
	r.expect("hold over", goTo(3), empty, goTo(2))
}

// The leader's connection may be on another replica.
func TestReturnsThatGetNowhereStop(t *testing.T) {
	r := newCluster().connect(t, 3, observing)
	for range futileReturns {
		r.expect("returned", success, records, goTo(1))
		r.request(false)
	}
	for range 3 {
		if r.withheld {
			t.Fatal("records are withheld")
		}
		r.expect("served", success, records, success)
		r.offset += 10
		r.wait(time.Minute)
		r.request(false)
	}
	r.resituate(3)
	r.request(false)
	r.expect("under new settings", success, records, goTo(1))
}

func TestThrottledConsumerGoesBackToItsLeaders(t *testing.T) {
	c := newCluster()
	follower, leader := c.connect(t, 2), c.connect(t, 1)
	follower.expect("within its quota", success, records, success)
	follower.activity.Throttled(c.now)
	leader.activity.Throttled(c.now)
	for range 2 * futileReturns {
		follower.offset += 10
		if follower.request(false); !follower.withheld {
			t.Fatal("the return would come with records, which count against the quota")
		}
		follower.expect("throttled", refused, empty, goTo(1))
	}
	if v := leader.expectServed("at the leader"); v.Reason != routing.Throttled {
		t.Errorf("reason %s", v.Reason)
	}
	c.wait(quotaLasts)
	leader.expectHint("long after")
}

func TestTopicThatAnyBrokerServesIsNeverReturned(t *testing.T) {
	r := newCluster().connect(t, 2, observing)
	r.expect("classic", success, records, goTo(1))
	r.resituate(2, observing, func(s *Situation) { s.Exempt = func(string) bool { return true } })
	for _, incremental := range []bool{false, true, false} {
		r.wait(planEvery)
		if plan := r.request(incremental); r.withheld || plan.ForceFull {
			t.Fatalf("its records are withheld, or its session broken: %+v", plan)
		}
		r.expect("leaderless", success, records, success)
	}
}
