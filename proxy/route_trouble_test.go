package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func failing(code int16) func(*call, *kmsg.FetchResponse) bool {
	return func(_ *call, resp *kmsg.FetchResponse) bool {
		p := &resp.Topics[0].Partitions[0]
		p.ErrorCode, p.HighWatermark, p.LastStableOffset, p.RecordBatches = code, -1, -1, nil
		return true
	}
}

func TestFollowersTroubleNeverReachesTheClient(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*call, *kmsg.FetchResponse) bool{
		"out of range": failing(kerr.OffsetOutOfRange.Code),
		"reassigned":   failing(kerr.NotLeaderForPartition.Code),
		"denied":       failing(kerr.TopicAuthorizationFailed.Code),
		"a hint of its own": func(_ *call, resp *kmsg.FetchResponse) bool {
			resp.Topics[0].Partitions[0].PreferredReadReplica, resp.Topics[0].Partitions[0].RecordBatches = 2, nil
			return true
		},
		"an error for all": func(_ *call, resp *kmsg.FetchResponse) bool { resp.ErrorCode = 1; return true },
		"no partitions":    func(_ *call, resp *kmsg.FetchResponse) bool { resp.Topics = nil; return true },
		"garbage":          func(c *call, _ *kmsg.FetchResponse) bool { _, _ = c.Write(sized(noise(1, 50))); return false },
		"a close":          func(c *call, _ *kmsg.FetchResponse) bool { c.Close(); return false },
	} {
		l, f := routedSetup(t, 100)
		r := f.broker(leader).reading(10, 0)
		r.wantFrom(name, near)
		l.spoil(near, edit)
		for _, hold := range []time.Duration{time.Second, 2 * time.Second} {
			r.wantFrom(name, leader)
			asked := len(l.fetchesAt(near))
			f.advance(hold - time.Second/2)
			r.wantFrom(name+", on hold", leader)
			equal(t, name+": fetches during the hold", len(l.fetchesAt(near)), asked)
			f.advance(time.Second / 2)
		}
		l.change(func() { l.edit = nil })
		r.wantFrom(name+", mended", near)
		f.wantNoFailure()
	}
}

func TestErrorBesideRecordsIsHidden(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 1)
	l.spoil(near, failing(kerr.NotLeaderForPartition.Code))
	r := f.broker(leader).reading(12, 0, 3)
	equalLists(t, "the sound partition", r.poll(), batch(near, 3, 0))
	equal(t, "the other's end", r.last[0].HighWatermark, 1)
	r.wantFrom("the other", leader)
}

func TestLeadersErrorReachesTheClientWhoseResetIsRoutedAtOnce(t *testing.T) {
	t.Parallel()
	for _, partitions := range [][]int32{{0}, {0, 1}} {
		l, f := routedSetup(t, 0)
		l.write(1, 0)
		r := f.broker(leader).reading(12, partitions...)
		r.offsets[0] = 50
		r.finish(r.begin())
		equal(t, "error", r.last[0].ErrorCode, kerr.OffsetOutOfRange.Code)
		r.offsets[0] = 0
		r.wantFrom("after the reset", near)
	}
}

func TestSilentFollowerIsLeftWithinThreeSeconds(t *testing.T) {
	t.Parallel()
	for _, partitions := range [][]int32{{0}, {0, 2}} {
		l, f := routedSetup(t, 0)
		l.write(3, 0)
		r := f.broker(leader).reading(10, partitions...)
		r.wantFrom("sound", near)
		l.spoil(near, func(*call, *kmsg.FetchResponse) bool { return false })
		sent := r.begin()
		eventually(t, "the follower has the fetch", func() bool { return len(l.fetchesAt(near)) == 2 })
		if len(partitions) > 1 {
			// The leader's own poll ends in time.
			l.awaitPolls(1)
			f.advance(time.Second)
			l.expire()
			equalLists(t, "batches of the leader's poll", r.sound(sent))
			sent = r.begin()
			l.awaitPolls(1)
			f.advance(1500 * time.Millisecond)
		} else {
			f.advance(2500 * time.Millisecond)
		}
		equalLists(t, "batches", r.sound(sent), batch(leader, 0, 1))
		fetches := l.fetchesAt(leader)
		equal(t, "is the rest of the client's wait", fetches[len(fetches)-1].req.(*kmsg.FetchRequest).MaxWaitMillis <= 8500, true)
		// A client that gives up sooner comes back on a new connection.
		f.broker(leader).reading(10, 0).wantFrom("another connection", leader)
	}
}

func TestClientThatGivesUpAfterADialIsServedByItsLeaderForAHold(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		earlierFetches int
		delay          time.Duration
		next           int32
	}{
		"in time":            {0, 100 * time.Millisecond, near},
		"late":               {0, 200 * time.Millisecond, leader},
		"late, with no dial": {1, 200 * time.Millisecond, near},
	} {
		l, f := routedSetup(t, 9)
		l.spoil(near, func(*call, *kmsg.FetchResponse) bool { f.skip(tc.delay); return true })
		r := f.broker(leader).reading(10, 0)
		for range tc.earlierFetches {
			r.wantFrom(name, near)
		}
		req := r.request()
		req.MaxWaitMillis = 100
		r.sound(r.send(req)[0])
		r.Close()
		f.awaitConnections(0)
		r = f.broker(leader).reading(10, 0)
		r.wantFrom(name+", on a new connection", tc.next)
		f.advance(time.Second)
		r.wantFrom(name+", after the hold", near)
	}
}

func TestDeadFollowerIsLeftAtOnce(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 2)
	r := f.broker(leader).reading(10, 0)
	r.wantFrom("alive", near)
	l.node(near).stop()
	eventually(t, "its connection has ended", func() bool { return l.openConnections() == 2 })
	r.wantFrom("dead", leader)
	equal(t, "failures", f.Snapshot().Events[stats.SideFailure.String()], 1)
}

func TestSideConnectionThatABrokerClosedIsDialledAgainWithNoHold(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 2)
	r := f.broker(leader).reading(10, 0)
	r.wantFrom("first", near)
	l.fetchesAt(near)[0].Close()
	r.wantFrom("second", near)
	equal(t, "failures", f.Snapshot().Events[stats.SideFailure.String()], 0)
}

func TestSilenceCostsOnlyAProbeWhetherOrNotTheClientAskedForVersions(t *testing.T) {
	t.Parallel()
	for _, asks := range []bool{true, false} {
		l, f := routedSetup(t, 1)
		c := f.broker(leader)
		if asks {
			c.as(software{"other", "1"})
		}
		r := c.reading(11, 0)
		r.wantFrom("routed", near)
		const pauses = 5
		listings := 0
		for pause := range pauses + 1 {
			if pause == 1 {
				listings = len(l.seen(kmsg.Metadata))
			}
			f.advance(1500 * time.Millisecond)
			l.write(1, 0)
			r.wantFrom("after a pause", near)
		}
		equal(t, "Metadata requests", len(l.seen(kmsg.Metadata))-listings, 0)
		equal(t, "has probed at each pause", len(l.seen(kmsg.DescribeTopicPartitions)) >= pauses, true)
	}
}

func TestFollowerThatLeftTheISRDuringAPauseIsNotReadAfterIt(t *testing.T) {
	t.Parallel()
	for _, pause := range []time.Duration{3 * time.Second, 8 * time.Second, 15 * time.Second} {
		l, f := routedSetup(t, 1)
		r := f.broker(leader).reading(10, 0)
		r.wantFrom("in sync", near)
		// The records that it has read by then do not pay for a refresh.
		for range 2 {
			f.advance(500 * time.Millisecond)
			l.write(1, 0)
			r.wantFrom("in sync", near)
		}
		l.change(func() { l.outOfSync = near })
		l.write(1, 0)
		f.advance(pause)
		r.wantFrom("after "+pause.String(), leader)
	}
}

func TestFollowerThatLeavesTheISRIsLeftWithinThreeSeconds(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 2)
	r := f.broker(leader).reading(10, 0)
	r.wantFrom("in sync", near)
	l.change(func() { l.outOfSync = near })
	f.advance(2 * time.Second)
	r.wantFrom("out of sync", leader)
}

func TestThrottledRoutedClientGoesBackToItsLeader(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 3)
	l.spoil(near, func(_ *call, resp *kmsg.FetchResponse) bool { resp.ThrottleMillis, resp.Topics = 900, nil; return true })
	r := f.broker(leader).reading(10, 0)
	r.wantFrom("throttled", leader)
	f.skip(time.Minute)
	r.wantFrom("a minute later", leader)
	equal(t, "fetches at the follower", len(l.fetchesAt(near)), 1)
	equal(t, "is counted as throttled", f.Snapshot().Savings.Remaining[routing.Throttled] > 0, true)
}

func TestHalfSentResponseEndsTheConnection(t *testing.T) {
	t.Parallel()
	for _, closes := range []bool{true, false} {
		l, f := routedSetup(t, 1)
		l.change(func() { l.padding = 4 << 10 })
		l.spoil(near, func(c *call, resp *kmsg.FetchResponse) bool {
			resp.Version = c.req.GetVersion()
			if _, _ = c.Write(responseFrame(c.correlationID, resp)[:2<<10]); closes {
				c.Close()
			}
			return false
		})
		r := f.broker(leader).reading(10, 0)
		r.begin()
		_, err := r.Read(make([]byte, 1))
		must(t, err)
		f.advanceDuring(func() { r.rest() })
		f.wantFailure(ending.BadResponse, "half-way through a routed response")
	}
}

func TestRoutedClientThatNeverReadsIsCut(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 1)
	l.change(func() { l.padding = 64 << 20 })
	r := f.broker(leader).reading(10, 0)
	r.begin()
	_, err := r.Read(make([]byte, 1))
	must(t, err)
	// Its receive buffer may still be growing, and until then the broker could be what it waits for.
	f.advanceUntil("the connection fails", func() bool { return len(f.warnings()) > 0 })
	f.wantFailure(ending.Stalled, "the client has read nothing")
	eventually(t, "its side connection has ended", func() bool { return f.Snapshot().SideConnections == 0 })
}

func TestPastTheLimitOfSideConnectionsPartitionsAreLeft(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 2, limited(proxy.Limits{SideConnections: 1}))
	first, second := f.broker(leader).reading(10, 0), f.broker(leader).reading(10, 0)
	first.wantFrom("within the limit", near)
	second.wantFrom("past it", leader)
	equal(t, "is counted", f.Snapshot().Savings.Remaining[routing.SideLimit] > 0, true)
	first.Close()
	f.awaitConnections(1)
	f.advance(time.Second)
	second.wantFrom("with room again", near)
}
