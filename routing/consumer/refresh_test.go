package consumer

import (
	"slices"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// questions fetches once a second, with so many bytes of records in each response, and counts what is asked.
func (r *reader) questions(seconds, recordBytes int) (refreshes, probes int) {
	for range seconds {
		r.wait(time.Second)
		r.Steer(r.topic(), Fetched{Answer: success, RecordBytes: recordBytes}, r.now)
		plan := r.request(true)
		refreshes, probes = refreshes+len(plan.Refresh), probes+len(plan.Probes)
	}
	return refreshes, probes
}

func (c *cluster) widen(partitions int) {
	p := topology.Partition{Leader: 1, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}}
	c.LearnTopic(1, topology.TopicInfo{Name: "t", Partitions: slices.Repeat([]topology.Partition{p}, partitions)}, c.now)
}

func TestNothingIsAskedForAClientThatCouldGainNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		change      func(*Situation)
		recordBytes int
	}{
		"idle":                 {func(s *Situation) { s.SteerAbove = 4 << 10 }, 0},
		"observed":             {func(s *Situation) { s.Mode = routing.Observe }, 1 << 20},
		"in the leader's zone": {func(s *Situation) { s.Zone = "a" }, 1 << 20},
		"in no broker's zone":  {func(s *Situation) { s.Zone = "d" }, 1 << 20},
		"in no zone":           {func(s *Situation) { s.Zone = "" }, 1 << 20},
	} {
		for _, traits := range []library.Traits{proven, 0} {
			r := newCluster().dial(t, traits, 1, tc.change).start()
			if refreshes, probes := r.questions(3600, tc.recordBytes); refreshes+probes > 0 {
				t.Errorf("%s: %d refreshes and %d probes in an hour", name, refreshes, probes)
			}
		}
	}
}

func TestRecordsPayForRefreshes(t *testing.T) {
	const seconds, partitions = 600, 1000
	for rate, want := range map[int]int{10 << 10: 0, 100 << 10: 5, 1 << 20: 59, 100 << 20: seconds / 3} {
		r := newCluster().connect(t, 2)
		r.widen(partitions)
		if got, _ := r.questions(seconds, rate); got < want || got > want+3 || got*partitions*partitionBytes > seconds*rate/200 {
			t.Errorf("%d refreshes at %d bytes a second, want about %d", got, rate, want)
		}
	}
}

func TestSilentFollowerIsProbedEachSecondForAMinute(t *testing.T) {
	r := newCluster().connect(t, 2)
	r.probes = true
	r.widen(1000)
	r.questions(3, someRecords)
	for _, tc := range []struct{ seconds, probes int }{{59, 59}, {600, 20}} {
		if refreshes, probes := r.questions(tc.seconds, 0); refreshes > 0 || probes != tc.probes {
			t.Errorf("%d refreshes and %d probes in %d s, want 0 and %d", refreshes, probes, tc.seconds, tc.probes)
		}
	}
	if wait := r.request(true).MaxWait; wait != longPoll {
		t.Errorf("a resting client's wait is cut to %s", wait)
	}
	r.wait(longestUnrefreshed)
	if len(r.request(true).Refresh) != 1 {
		t.Error("it is never refreshed")
	}
}

func TestProbeThatShowsAChangeCostsAHintedClientNoLongPoll(t *testing.T) {
	r := newCluster().connect(t, 2)
	r.probes = true
	r.questions(3, someRecords)
	r.Steer(r.topic(), Fetched{Answer: success}, r.now)
	r.wait(time.Second)
	plan := r.request(true)
	if len(plan.Probes) != 1 {
		t.Fatalf("%d probes after a second of silence", len(plan.Probes))
	}
	if r.Refresher().RefreshAll(&plan, r.now); plan.MaxWait != 0 {
		t.Errorf("the follower may hold the fetch for %s", plan.MaxWait)
	}
	r.say(2, 1, 0, 1, 3)
	r.Refresher().Refreshed()
	if !r.request(true).ForceFull {
		t.Error("the next request does not begin the return")
	}
}

func TestSilenceOverdrawsTheBudgetOnlySoFar(t *testing.T) {
	r := newCluster().connect(t, 2)
	r.widen(1000)
	total := 0
	for range 10 {
		r.questions(1, someRecords)
		refreshes, _ := r.questions(30, 0)
		total += refreshes
	}
	if total < owedRefreshes-1 || total > owedRefreshes+1 {
		t.Errorf("%d refreshes at a broker that has no probe, want about %d", total, owedRefreshes)
	}
}

func TestOldDescriptionIsRenewedBeforeItIsActedOn(t *testing.T) {
	c := newCluster()
	idle := c.connect(t, 1, func(s *Situation) { s.SteerAbove = someRecords / 6 })
	if plan := c.dial(t, proven, 3).request(false); len(plan.Refresh) > 0 {
		t.Error("a new connection asks what has just been said")
	}
	c.wait(time.Hour)
	if plan := c.dial(t, proven, 1).request(false); len(plan.Refresh) != 1 || !plan.AwaitRefresh {
		t.Errorf("a new connection trusts an old description: %+v", plan)
	}
	idle.request(true)
	idle.expect("a burst", success, records, success)
	if plan := idle.request(false); !idle.withheld || len(plan.Refresh) != 1 {
		t.Errorf("a hint rests on an old description: %+v", plan)
	}
}

func TestConnectionsShareRefreshesAndReleaseTopics(t *testing.T) {
	c := newCluster()
	a, b := c.connect(t, 2), c.connect(t, 2)
	for _, r := range []*reader{a, b} {
		r.wait(refreshEvery)
	}
	for _, r := range []*reader{a, b} {
		r.Steer(r.topic(), Fetched{Answer: success, RecordBytes: 1 << 20}, r.now)
	}
	if first, second := a.request(true), b.request(true); len(first.Refresh) != 1 || len(second.Refresh) != 0 {
		t.Errorf("refreshes: %v and %v", first.Refresh, second.Refresh)
	}
	if a.Close(); !c.Watches("t", [16]byte{}) {
		t.Error("a topic in use was forgotten")
	}
	if b.Close(); c.Watches("t", [16]byte{}) {
		t.Error("a topic that nobody reads is kept")
	}
}

func TestForgottenTopicIsNoLongerRefreshed(t *testing.T) {
	for _, traits := range []library.Traits{proven, 0} {
		r := newCluster().dial(t, traits, 1).start()
		if refreshes, _ := r.questions(6, 1<<20); refreshes == 0 {
			t.Fatal("a topic in the session is not refreshed")
		}
		r.begin(true)
		r.Forgets(r.topic(), 0)
		if r.wait(refreshEvery); len(r.request(true).Refresh) != 0 {
			t.Error("a forgotten topic is refreshed")
		}
		r.wait(forgetTopicAfter)
		if r.request(true); r.Watches("t", [16]byte{}) {
			t.Error("a forgotten topic is kept")
		}
	}
}

func TestSteeredClientLooksOutForItsFollowerForAWhile(t *testing.T) {
	for wasSteered, want := range map[bool]int{true: 10, false: 0} {
		r := newCluster().connect(t, 1)
		if r.say(1, 1, 0, 1, 3); wasSteered {
			r.situation.Activity.followed.Set(r.now)
		}
		if got, _ := r.questions(30, 100); got < want-1 || got > want+1 {
			t.Errorf("%d refreshes in 30 s, want about %d", got, want)
		}
		r.list(1, 1, 3)
		r.situation.Brokers = r.Topology().Brokers()
		if got, _ := r.questions(30, 100); got < want-1 || got > want+1 {
			t.Errorf("%d refreshes in 30 s with the broker gone, want about %d", got, want)
		}
		if got, _ := r.questions(3600, 100); got > 60 {
			t.Errorf("%d refreshes in an hour", got)
		}
	}
}
