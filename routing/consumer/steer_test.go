package consumer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// proven is a library that is hinted, and no more.
const proven = library.FollowsHints

// reader is one connection of a client in zone b, where broker 1 leads topic t.
type reader struct {
	*cluster
	t                                  *testing.T
	traits                             library.Traits
	batching, scram, committed, probes bool
	// offset is where it reads partition 0, and end is what brokers give as the watermarks.
	offset, end int64
	// withheld is what Reads said last.
	withheld bool
	activity Activity
	Consumer
}

func (c *cluster) dial(t *testing.T, traits library.Traits, broker int32, change ...func(*Situation)) *reader {
	r := &reader{cluster: c, t: t, traits: traits}
	r.resituate(broker, change...)
	return r
}

func (c *cluster) connect(t *testing.T, broker int32, change ...func(*Situation)) *reader {
	return c.dial(t, proven, broker, change...).start()
}

func (r *reader) start() *reader {
	r.request(false)
	r.say(1, 1, 0, 1, 2, 3)
	return r
}

func (r *reader) resituate(broker int32, change ...func(*Situation)) {
	s := Situation{View: r.View, Brokers: r.Topology().Brokers(), Activity: &r.activity, Shown: func(topology.Broker, time.Time) bool { return true }}
	s.Broker, _ = s.Brokers.ByID(broker)
	s.Zone, s.Mode = "b", routing.Steer
	for _, f := range change {
		f(&s)
	}
	r.Update(s)
}

func (r *reader) topic() *FetchedTopic { return r.Topic([]byte("t"), [16]byte{}, r.now) }

// request sends a full fetch of t's partition 0, or an incremental one that names nothing.
func (r *reader) request(incremental bool) FetchPlan {
	if r.begin(incremental); !incremental {
		r.withheld = r.Reads(r.topic(), 0, r.offset, r.now)
	}
	return r.Plan(r.now)
}

func (r *reader) begin(incremental bool) {
	minBytes := int32(1)
	if r.batching {
		minBytes = someRecords
	}
	r.Begin(Request{
		Library: r.traits, TakesHints: true, Incremental: incremental, MaxWait: longPoll, MinBytes: minBytes, LoginIsUnique: r.scram, Committed: r.committed,
		MayProbe: r.probes,
	}, r.now)
}

// expectHint has the client fetch from its leader, and be sent to broker 2 with no records.
func (r *reader) expectHint(why string) {
	r.t.Helper()
	if r.request(false); !r.withheld {
		r.t.Fatalf("%s: the leader is asked for records", why)
	}
	r.expect(why, refused, empty, goTo(2))
}

// expectServed has the client fetch from its leader, and get records with no hint.
func (r *reader) expectServed(why string) Verdict {
	r.t.Helper()
	if r.request(false); r.withheld {
		r.t.Fatalf("%s: records are withheld", why)
	}
	return r.expect(why, success, records, success)
}

var (
	success    = Answer{Preferred: topology.NoBrokerID}
	outOfRange = Answer{errOffsetOutOfRange, topology.NoBrokerID}
	refused    = Answer{errUnknownLeaderEpoch, topology.NoBrokerID}
	notLeader  = Answer{errNotLeaderOrFollower, topology.NoBrokerID}
)

func goTo(broker int32) Answer { return Answer{Preferred: broker} }

const (
	longPoll    = 30 * time.Second
	someRecords = 1 << 10
)

const empty, records = false, true

func (r *reader) expectOn(partition int32, why string, from Answer, hasRecords bool, want Answer) Verdict {
	r.t.Helper()
	recordBytes := 0
	if hasRecords {
		recordBytes = someRecords
	}
	ends := Watermarks{r.end, r.end}
	if from.Error != 0 {
		ends = Watermarks{-1, -1}
	}
	v := r.Steer(r.topic(), Fetched{partition, from, ends, 0, recordBytes}, r.now)
	if v.Answer != want {
		r.t.Fatalf("%s: got %+v, want %+v", why, v.Answer, want)
	}
	return v
}

func (r *reader) expect(why string, from Answer, hasRecords bool, want Answer) Verdict {
	r.t.Helper()
	return r.expectOn(0, why, from, hasRecords, want)
}

func TestHoldDoublesWhileTheClientKeepsComingBack(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expect("first sight", success, empty, goTo(2))
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		r.expect("back, with nothing to deliver", success, empty, success)
		r.wait(time.Hour)
		r.expect("records are owed however long they take", success, records, success)
		r.wait(seconds*time.Second - 1)
		r.expectServed("held")
		r.wait(1)
		r.expectHint("hold over")
	}
	r.wait(bounceWindow)
	r.expect("back after a lease", success, records, success)
	r.expectHint("no hold after a lease")
}

func TestBusyPartitionDoesNotEndAQuietOnesHold(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expectHint("busy")
	r.expectOn(1, "quiet", success, empty, goTo(2))
	r.expectOn(0, "busy is back", success, records, success)
	r.expectOn(1, "quiet is back", success, empty, success)
	r.wait(time.Minute)
	r.expectHint("busy again")
	r.expectOn(1, "the quiet one's first record", success, records, success)
}

func TestNoHintInDoubt(t *testing.T) {
	for _, tc := range []struct {
		name   string
		setUp  func(*cluster)
		change func(*Situation)
		want   routing.Reason
	}{
		{"no zone", nil, func(s *Situation) { s.Zone = "" }, routing.NoZone},
		{"a zone with no broker", nil, func(s *Situation) { s.Zone = "d" }, routing.NoBroker},
		{"the leader's zone", nil, func(s *Situation) { s.Zone = "a" }, routing.Local},
		{"observing", nil, func(s *Situation) { s.Mode = routing.Observe }, routing.SteeringOff},
		{"a broker that the client lacks", nil, func(s *Situation) { s.Shown = func(topology.Broker, time.Time) bool { return false } }, routing.Moving},
		{"out of sync", func(c *cluster) { c.say(1, 1, 0, 1, 3) }, func(*Situation) {}, routing.NoReplica},
		{"unreachable", func(c *cluster) { c.Topology().Suspect(2, c.now.Add(1)) }, func(*Situation) {}, routing.NoReplica},
		{"dead", func(c *cluster) { c.list(1, 1, 3) }, func(*Situation) {}, routing.NoBroker},
	} {
		r := newCluster().connect(t, 1)
		if tc.setUp != nil {
			tc.setUp(r.cluster)
		}
		r.resituate(1, tc.change)
		r.expect(tc.name, success, empty, success)
		if v := r.expectServed(tc.name); v.Reason != tc.want {
			t.Errorf("%s: reason %s, want %s", tc.name, v.Reason, tc.want)
		}
	}
}

func TestRack(t *testing.T) {
	for _, tc := range []struct {
		name   string
		broker int32
		own    string
		mode   routing.Mode
		want   FetchPlan
	}{
		{"a wrong rack is blanked", 1, "c", routing.Steer, FetchPlan{SetRack: true}},
		{"none is added outside the zone", 1, "", routing.Steer, FetchPlan{SetRack: true}},
		{"a right one stays", 1, "b", routing.Steer, FetchPlan{}},
		{"it is set inside the zone", 2, "c", routing.Steer, FetchPlan{Rack: "b", SetRack: true}},
		{"observing changes nothing", 1, "c", routing.Observe, FetchPlan{}},
	} {
		r := newCluster().connect(t, tc.broker, func(s *Situation) { s.Rack, s.Mode = tc.own, tc.mode })
		if got := r.request(false); got.Rack != tc.want.Rack || got.SetRack != tc.want.SetRack {
			t.Errorf("%s: got %+v", tc.name, got)
		}
	}
}

func TestSelectorCannotStarveAClientOfABrokenFollower(t *testing.T) {
	r := newCluster().connect(t, 1, func(s *Situation) { s.Rack = "b" })
	r.expect("the broker's own hint", goTo(2), empty, goTo(2))
	r.expect("its second hint", goTo(2), empty, success)
	if plan := r.request(false); !plan.SetRack || plan.Rack != "" {
		t.Errorf("the rack is still sent: %+v", plan)
	}
}

func TestFollowerErrorsBecomeReturns(t *testing.T) {
	r := newCluster().connect(t, 2)
	if v := r.expect("healthy", success, records, success); !v.Saved || v.Reason != routing.Local {
		t.Errorf("%+v", v)
	}
	fenced := Answer{errFencedLeaderEpoch, topology.NoBrokerID}
	r.expect("the client's epoch is stale", fenced, empty, fenced)
	r.expect("out of range", outOfRange, empty, goTo(1))
	r.expect("reassigned", notLeader, empty, goTo(1))
	r.expect("out of range again", outOfRange, empty, goTo(1))
	r.expect("a client that ignores returns", notLeader, empty, notLeader)
	r.say(3, topology.NoBrokerID, 1)
	for _, pause := range []time.Duration{0, maskPause} {
		r.expect("no leader to return to", outOfRange, empty, success)
		if got := r.request(false).Pause; got != pause {
			t.Errorf("the next request is held for %s, want %s", got, pause)
		}
	}
}

func TestOutOfRangeNeedsAConfirmedLeader(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.wait(time.Second)
	r.request(true)
	r.wait(time.Millisecond)
	r.expect("the last word is old", outOfRange, empty, success)
	r.wait(time.Millisecond)
	if plan := r.request(true); len(plan.Refresh) != 1 {
		t.Fatalf("no refresh after doubt: %+v", plan)
	}
	r.say(1, 1, 0, 1, 2, 3)
	r.expect("confirmed", outOfRange, empty, outOfRange)
	r.say(3, 3, 1, 1, 2, 3)
	r.expect("it has just lost the lead", outOfRange, empty, goTo(3))
}

func TestOutOfRangeOfAnUndescribedPartitionWaitsForARefresh(t *testing.T) {
	const added = 2
	r := newCluster().connect(t, 2)
	r.Refresher().Refreshed()
	r.wait(time.Millisecond)
	r.request(true)
	r.wait(time.Millisecond)
	r.expectOn(added, "added since the last refresh", outOfRange, empty, success)
	if len(r.request(true).Refresh) != 1 {
		t.Fatal("nothing is done to find out")
	}
	r.Refresher().Refreshed()
	r.expectOn(added, "still undescribed", outOfRange, empty, outOfRange)
}

func TestQuietPartitionIsReturnedThroughAFullFetch(t *testing.T) {
	for name, trouble := range map[string]func(*reader){
		"left the ISR": func(r *reader) { r.say(2, 1, 0, 1, 3) },
		"cut off":      func(r *reader) { r.list(1, 1, 3); r.resituate(2) },
		"observing":    func(r *reader) { r.resituate(2, func(s *Situation) { s.Mode = routing.Observe }) },
		"new rules":    func(r *reader) { r.resituate(2, func(s *Situation) { s.Zone = "c" }) },
	} {
		r := newCluster().connect(t, 2)
		r.expect(name, success, empty, success)
		if r.wait(planEvery); r.request(true).ForceFull || !r.Following() {
			t.Fatalf("%s: a healthy session was broken, or is not seen to follow", name)
		}
		trouble(r)
		if r.wait(planEvery); !r.request(true).ForceFull {
			t.Fatalf("%s: no full fetch", name)
		}
		if wait := r.request(false).MaxWait; wait != 0 {
			t.Fatalf("%s: the return waits %s", name, wait)
		}
		r.expect(name, success, empty, goTo(1))
		if r.wait(planEvery); r.request(true).ForceFull {
			t.Fatalf("%s: the session is broken again", name)
		}
	}
}

func TestLongPollIsCutOnAFollowerUnlessItFillsABatch(t *testing.T) {
	for _, tc := range []struct {
		broker               int32
		hasRecords, batching bool
		want                 time.Duration
	}{
		{2, empty, false, quietWait}, {2, empty, true, quietWait},
		{2, records, false, quietWait}, {2, records, true, longPoll},
		{1, empty, false, longPoll},
	} {
		r := newCluster().connect(t, tc.broker, func(s *Situation) { s.Zone = s.Broker.Rack })
		r.batching = tc.batching
		for _, pause := range []time.Duration{0, planEvery} {
			r.expect("local", success, tc.hasRecords, success)
			if r.wait(pause); r.request(true).MaxWait != tc.want {
				t.Errorf("%+v: another wait after %s", tc, pause)
			}
		}
	}
}

func TestObservingLeavesAClientThatChoseItsFollower(t *testing.T) {
	r := newCluster().connect(t, 2, func(s *Situation) { s.Mode, s.Rack = routing.Observe, "b" })
	if v := r.expect("own rack", success, records, success); v.Saved {
		t.Error("counted as the proxy's saving")
	}
}

func TestSessionIsBrokenOnceWhenAQuietConnectionTurnsBusy(t *testing.T) {
	r := newCluster().connect(t, 1, func(s *Situation) { s.SteerAbove = someRecords / 6 })
	if r.request(true).ForceFull {
		t.Fatal("a quiet session is broken")
	}
	r.expect("a burst", success, records, success)
	if first, second := r.request(true), r.request(true); !first.ForceFull || second.ForceFull {
		t.Errorf("forced: %t, then %t", first.ForceFull, second.ForceFull)
	}
	r.expectHint("the full fetch")
}

func TestConnectionOpenedInMidSession(t *testing.T) {
	r := newCluster().dial(t, proven, 2)
	if first, second := r.request(true), r.request(true); !first.ForceFull || second.ForceFull {
		t.Errorf("forced: %t, then %t", first.ForceFull, second.ForceFull)
	}
}

func TestStandInReturnsEverything(t *testing.T) {
	r := newCluster().connect(t, 2, func(s *Situation) { s.StandIn = true })
	r.expect("followed", success, records, goTo(1))
	r.say(3, 2, 1, 2)
	if v := r.expect("led by the absent broker", success, records, notLeader); v.Move != Reconnect {
		t.Errorf("%+v", v)
	}
}

func TestUnprovenLibraryWithAUniqueLoginIsOnlyCounted(t *testing.T) {
	r := newCluster().dial(t, 0, 1, func(s *Situation) { s.Rack = "c" })
	r.scram = true
	if v := r.start().expectServed("at the leader"); v.Reason != routing.UniqueLogin {
		t.Errorf("reason %s", v.Reason)
	}
	r.expect("the broker's own hint", goTo(3), empty, goTo(3))
	r.wait(time.Second)
	if plan := r.request(true); plan.SetRack || plan.ForceFull || plan.AskEnds || plan.Survey || plan.MaxWait != longPoll || r.Router() != nil {
		t.Errorf("its request is changed: %+v", plan)
	}
	r.expect("out of range", outOfRange, empty, outOfRange)

	r = newCluster().dial(t, 0, 3).start()
	r.expect("at a follower in another zone", success, records, success)
	r.expect("that follower's error", outOfRange, empty, outOfRange)
}

func TestViaHintSteersAnUnprovenLibraryUntilItIsDropped(t *testing.T) {
	forced := func(s *Situation) { s.Via = routing.ViaHint }
	newCluster().dial(t, 0, 1, forced).start().expectHint("at the leader")
	r := newCluster().dial(t, 0, 2, forced).start()
	r.expect("at the follower", success, records, success)
	r.resituate(2)
	r.request(false)
	r.expect("without the override", success, records, goTo(1))
}
