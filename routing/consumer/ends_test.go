package consumer

import (
	"slices"
	"testing"
	"time"
)

func (r *reader) asksEnd(plan FetchPlan) bool {
	if !plan.AskEnds {
		return false
	}
	wanted, _ := r.Ends().EndsToAsk()
	return slices.Contains(wanted["t"], 0)
}

func (r *reader) expectEnd(why string, watermark, want int64) {
	r.t.Helper()
	r.end = watermark
	if v := r.expect(why, success, records, success); v.Watermarks != (Watermarks{want, want}) {
		r.t.Fatalf("%s: shown %+v, want %d", why, v.Watermarks, want)
	}
}

// beginAtFollower starts a read there, of a topic that the proxy has not heard of.
func beginAtFollower(t *testing.T, logEnd int64) *reader {
	r := newCluster().dial(t, proven, 2)
	plan := r.request(false)
	if r.say(2, 1, 0, 1, 2, 3); !plan.AwaitRefresh || len(plan.Refresh) != 1 || !r.asksEnd(plan) {
		t.Fatalf("the end is not asked for: %+v", plan)
	}
	r.Ends().LearnEnd("t", 0, logEnd)
	return r
}

func TestFollowerShowsNoEndShortOfItsLogUntilItHasCaughtUp(t *testing.T) {
	r := beginAtFollower(t, 100)
	r.expectEnd("lagging", 90, 100)
	r.expectEnd("still", 99, 100)
	r.expectEnd("caught up", 101, 101)

	r = beginAtFollower(t, 100)
	r.wait(floorLasts + 1)
	r.expectEnd("never committed", 90, 90)

	r = beginAtFollower(t, 100)
	r.say(2, 2, 1, 2, 3)
	r.expectEnd("now the leader", 90, 90)
}

func TestEndIsAskedForOnlyWhenAReadBegins(t *testing.T) {
	r := beginAtFollower(t, 100)
	r.offset = 50
	for range 10 {
		r.expect("reading", success, records, success)
		if r.wait(quietWait); r.asksEnd(r.request(false)) {
			t.Error("asked in the middle of a read")
		}
	}
	r.wait(time.Millisecond)
	if r.activity.LookedUpOffsets(r.now); !r.asksEnd(r.request(true)) {
		t.Error("not asked after the client looked its offsets up")
	}
	if r.wait(2 * quietWait); !r.asksEnd(r.request(true)) {
		t.Error("not asked after a time with no fetch")
	}
	for range 2 {
		if r.offset -= 10; !r.asksEnd(r.request(false)) {
			t.Error("not asked after a seek back")
		}
	}
	for pause, want := range []bool{false, true} {
		r.begin(false)
		if r.wait(time.Duration(pause) * askEndEvery); r.asksEnd(r.request(false)) != want {
			t.Errorf("after a pause of %d s, asked is not %t", pause, want)
		}
	}
	leader := r.dial(t, proven, 1, func(s *Situation) { s.Zone = "a" })
	if leader.asksEnd(leader.request(false)) {
		t.Error("the leader is asked")
	}
}

func TestRecordsPayForTheEndsOfAWideReadThatRests(t *testing.T) {
	for partitions, wantAsked := range map[int32]int{fewPartitions: 10, fewPartitions + 1: 1} {
		r, asked := beginAtFollower(t, 100), 0
		r.expect("reading", success, empty, success)
		r.begin(true)
		for index := range partitions {
			r.Reads(r.topic(), index, 0, r.now)
		}
		r.asksEnd(r.Plan(r.now))
		asksAfter := func(rest time.Duration) bool {
			r.wait(r.waited + rest)
			return r.asksEnd(r.request(true))
		}
		for range 10 {
			if asksAfter(time.Second) {
				asked++
			}
		}
		if asked != wantAsked {
			t.Errorf("%d partitions are asked about after %d of 10 rests, want %d", partitions, asked, wantAsked)
		}
		if !asksAfter(longRest + time.Second) {
			t.Error("not asked after a long rest")
		}
		r.wait(time.Millisecond)
		if r.activity.LookedUpOffsets(r.now); !asksAfter(0) {
			t.Error("not asked after the client looked its offsets up")
		}
		if r.Steer(r.topic(), Fetched{Answer: success, RecordBytes: 1 << 20}, r.now); !asksAfter(time.Second) {
			t.Error("not asked once records have paid")
		}
	}
}

func TestRenewalShowsARealEnd(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expect("first sight", success, empty, goTo(2))
	if r.offset = 100; !r.asksEnd(r.request(false)) {
		t.Fatal("the end is not asked for")
	}
	r.Ends().LearnEnd("t", 0, 120)
	if v := r.expect("renewed", refused, empty, goTo(2)); v.High != 120 {
		t.Errorf("shown %+v", v.Watermarks)
	}
}
