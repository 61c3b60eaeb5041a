package estimate_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/estimate"
	"github.com/zoneproxy/zoneproxy/internal/estimate/mock"
	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

func TestReadsByPlace(t *testing.T) {
	const byRack = watch.RackAwareSelector
	for name, tc := range map[string]struct {
		member                               mock.Member
		replicas                             int
		selector                             string
		reads, low, high, savable, unproxied float64
		assumed                              []estimate.Code
	}{
		"placed":                   {member: mock.Member{Host: inB}, reads: 2, low: 2, high: 2, savable: 2, unproxied: 2},
		"two replicas":             {member: mock.Member{Host: inB}, replicas: 2, reads: 2, low: 2, high: 2, savable: 1, unproxied: 1},
		"one replica":              {member: mock.Member{Host: inB}, replicas: 1, reads: 2, low: 2, high: 2},
		"no broker in its zone":    {member: mock.Member{Host: withoutBroker}, reads: 3, low: 3, high: 3},
		"no rule":                  {member: mock.Member{Host: nowhere}, reads: 2, high: 3, savable: 2, assumed: []estimate.Code{estimate.UnknownZone}},
		"kept on its leaders":      {member: mock.Member{Host: inB, Rack: "kept"}, reads: 2, low: 2, high: 2, assumed: []estimate.Code{estimate.OptedOut}},
		"opted out":                {member: mock.Member{Host: inB, Rack: "noop"}, reads: 2, low: 2, high: 2, assumed: []estimate.Code{estimate.OptedOut}},
		"a rack and no selector":   {member: mock.Member{Host: inB, Rack: "b"}, reads: 2, low: 2, high: 2, savable: 2, unproxied: 2},
		"a rack and the selector":  {member: mock.Member{Host: inB, Rack: "b"}, selector: byRack},
		"the wrong rack":           {member: mock.Member{Host: inB, Rack: "c"}, selector: byRack, reads: 3, low: 3, high: 3, savable: 3, unproxied: 3},
		"a selector of their own":  {member: mock.Member{Host: inB, Rack: "b"}, selector: "com.example.Nearest", reads: 2, high: 2, savable: 2, unproxied: 2},
		"the selector and no rack": {member: mock.Member{Host: inB}, selector: byRack, reads: 2, low: 2, high: 2, savable: 2, unproxied: 2},
	} {
		for _, protocol := range []string{"classic", "consumer"} {
			t.Run(name+"/"+protocol, func(t *testing.T) {
				c := orders()
				tc.member.Partitions = all
				c.Selector, c.Topics[0].Replicas, c.Groups[0].Type, c.Groups[0].Members[0] = tc.selector, cmp.Or(tc.replicas, 3), protocol, tc.member
				r := bill(t, c)
				near(t, "reads", r.Reads, tc.reads, 0.001)
				spans(t, "reads", r.Ranges.Reads, tc.low, tc.high)
				near(t, "savable", r.Savable, tc.savable, 0.001)
				near(t, "savable by the selector", r.Selector.Savable, tc.unproxied, 0.001)
				assumes(t, r, tc.assumed...)
				if advised := strings.Contains(r.String(), "for free"); advised != (tc.savable > 0) {
					t.Errorf("got\n%s", r)
				}
			})
		}
	}
}

func TestAnOldMemberMayAlreadyReadAFollower(t *testing.T) {
	c := orders()
	c.Selector, c.Groups[0].Members[0].Old = watch.RackAwareSelector, true
	spans(t, "savable", bill(t, c).Ranges.Savable, 0, 2)
}

func TestTheSelectorIsEasyOnlyWhereRacksAreAtHand(t *testing.T) {
	c := orders()
	c.Groups[0].Members = []mock.Member{{Host: inB, Rack: "b", Partitions: all[:1]}, {Host: inA, Partitions: all[1:]}}
	r := bill(t, c)
	near(t, "savable", r.Savable, 3, 0.001)
	near(t, "savable by the selector", r.Selector.Savable, 1, 0.001)
}

func TestAnAssignorThatLearnsRacks(t *testing.T) {
	for name, tc := range map[string]struct {
		protocol, assignor string
		old                bool
		savable, high      float64
		assumed            []estimate.Code
	}{
		"range":              {assignor: "range", savable: 3, high: 3, assumed: []estimate.Code{estimate.Reassigned}},
		"range, too old":     {assignor: "range", old: true},
		"sticky":             {assignor: "cooperative-sticky", high: 3},
		"the broker's range": {protocol: "consumer", assignor: "range", high: 3},
	} {
		t.Run(name, func(t *testing.T) {
			c := orders()
			c.Topics[0].Replicas, c.Groups[0].Type, c.Groups[0].Assignor = 1, tc.protocol, tc.assignor
			c.Groups[0].Members = []mock.Member{{Host: inB, Partitions: all[:1], Old: tc.old}, {Host: inC, Partitions: all[1:2]}, {Host: inA, Partitions: all[2:]}}
			r := bill(t, c)
			near(t, "reads", r.Reads, 3, 0.001)
			near(t, "savable", r.Savable, tc.savable, 0.001)
			spans(t, "savable", r.Ranges.Savable, 0, tc.high)
			assumes(t, r, tc.assumed...)
		})
	}
}

// behind reads from half an hour back, at some multiple of the writes.
func behind(speed float64) func(time.Duration) int64 {
	return func(elapsed time.Duration) int64 { return head(time.Duration(speed*float64(elapsed)) - 30*time.Minute) }
}

func TestTheTimingOfCommits(t *testing.T) {
	for _, tc := range []struct {
		period           time.Duration
		speed, tolerance float64
		position         func(time.Duration) int64
	}{
		{100 * time.Millisecond, 1, 0.001, head},
		{7 * time.Second, 1, 0.001, head},
		{45 * time.Second, 1, 0.001, head},
		{4 * time.Minute, 1, 0.001, head},
		{5 * time.Second, 0.3, 0.04, behind(0.3)},
		{13 * time.Second, 5, 0.05, behind(5)},
	} {
		for tenth := range time.Duration(10) {
			t.Run(fmt.Sprintf("%v/%v/%d", tc.period, tc.speed, tenth), func(t *testing.T) {
				c := orders()
				c.Groups[0].Commit = mock.Every(tc.period, tc.period*tenth/10, tc.position)
				near(t, "reads", bill(t, c).Reads, 2*tc.speed, tc.tolerance)
			})
		}
	}
}

func TestIrregularReaders(t *testing.T) {
	silent := []estimate.Code{estimate.NoCommits}
	for name, tc := range map[string]struct {
		commit           func(time.Duration) int64
		noMembers        bool
		reads, low, high float64
		assumed          []estimate.Code
	}{
		"never commits":  {reads: 2, high: 2, assumed: silent},
		"stuck for long": {commit: behind(0), high: 2, assumed: silent},
		"no members":     {commit: head, noMembers: true, reads: 2, high: 3, assumed: []estimate.Code{estimate.NoMembers}},
		"stops half way": {commit: func(elapsed time.Duration) int64 { return head(min(elapsed, 30*time.Second)) }, reads: 1, low: 1, high: 1},
		"pauses in a backlog": {commit: func(elapsed time.Duration) int64 {
			committed := elapsed.Truncate(5 * time.Second)
			return behind(1)(min(committed, 15*time.Second) + max(committed-45*time.Second, 0))
		}, reads: 1, low: 1, high: 1},
		"catches up": {commit: func(elapsed time.Duration) int64 { return head(min(elapsed, 11*elapsed-2*time.Minute)) }, reads: 6, low: 6, high: 6},
	} {
		t.Run(name, func(t *testing.T) {
			c := orders()
			if c.Groups[0].Commit = tc.commit; tc.noMembers {
				c.Groups[0].Members = nil
			}
			r := bill(t, c)
			near(t, "reads", r.Reads, tc.reads, 0.01)
			spans(t, "reads", r.Ranges.Reads, tc.low, tc.high)
			assumes(t, r, tc.assumed...)
		})
	}
}

func TestABacklogHasItsOwnRecordSize(t *testing.T) {
	c := orders()
	// Compaction has left one record in a hundred, and the group reads them all in the minute.
	c.Topics[0].Log = func(elapsed time.Duration) mock.Log {
		return mock.Log{End: head(elapsed), Size: steady(elapsed).Size - steady(0).Size*99/100}
	}
	c.Groups[0].Commit = func(elapsed time.Duration) int64 { return head(61*elapsed - time.Hour) }
	r := bill(t, c)
	near(t, "reads", r.Reads, 2*(36+60)/60.0, 0.04)
	assumes(t, r, estimate.UnevenBacklog)
}

func TestRecordsThatRetentionTookAreNotRead(t *testing.T) {
	c := orders()
	c.Topics[0].Log = func(elapsed time.Duration) mock.Log {
		start := behind(0)(0)
		return mock.Log{Start: start, End: head(elapsed), Size: (head(elapsed) - start) * recordBytes}
	}
	c.Groups[0].Commit = func(elapsed time.Duration) int64 {
		if elapsed == 0 {
			return 1
		}
		return behind(1)(elapsed)
	}
	near(t, "reads", bill(t, c).Reads, 2, 0.01)
}
