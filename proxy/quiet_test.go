package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

const steerAbove, smallBacklog = 4 << 10, 5

func steeringAbove(cfg *proxy.Config) { cfg.Settings.Policy.SteerAbove = steerAbove }

// caughtUp gives a reader whose first fetch has found nothing.
func caughtUp(l *logged, c *client) *logReader {
	r := c.reading(12, 0)
	sent := r.begin()
	l.awaitPolls(1)
	l.expire()
	equalLists(l.t, "batches", r.sound(sent))
	return r
}

// trickle writes and reads a batch of so many bytes each second.
func trickle(l *logged, f *fixture, r *logReader, size, seconds int, from int32) {
	l.t.Helper()
	l.change(func() { l.padding = size })
	for range seconds {
		l.write(1, 0)
		r.wantFrom("a trickle", from)
		equal(l.t, "hint", r.last[0].PreferredReadReplica, -1)
		f.advance(time.Second)
	}
}

func TestQuietConsumerStaysOnItsLeaderWithItsRequestsUnchanged(t *testing.T) {
	t.Parallel()
	for _, library := range []software{java, {"other", "1"}} {
		l, f := routedSetup(t, 0, steeringAbove)
		r := caughtUp(l, f.broker(leader).as(library))
		trickle(l, f, r, steerAbove*9/10, 60, leader)
		r.offsets[0]--
		fetches := l.fetchesAt(leader)
		equal(t, "request", string(fetches[len(fetches)-1].frame), string(requestFrame(r.sent, r.id, r.request())))
		equal(t, "questions about ends", len(l.seen(kmsg.ListOffsets)), 1)
		equal(t, "seconds counted as quiet", f.Snapshot().Savings.Remaining[routing.Quiet]/(steerAbove*9/10) >= 60, true)
	}
}

func TestOnlyTheStartOfABurstComesFromTheLeader(t *testing.T) {
	t.Parallel()
	const limit, own = 64 << 10, 50 << 20
	for name, tc := range map[string]struct {
		partition, minBytes int32
		mode                routing.Mode
		afterRecords        bool
		want                int32
	}{
		"caught up":           {0, 1, routing.Steer, false, limit},
		"after records":       {0, 1, routing.Steer, true, own},
		"a large minimum":     {0, limit, routing.Steer, false, own},
		"observed":            {0, 1, routing.Observe, false, own},
		"no replica to go to": {2, 1, routing.Steer, false, own},
	} {
		l, f := routedSetup(t, 0, steeringAbove, func(cfg *proxy.Config) { cfg.Settings.Policy.Mode = tc.mode })
		r := f.broker(leader).reading(12, tc.partition)
		l.write(1, tc.partition)
		if r.wantFrom(name, leader); !tc.afterRecords {
			sent := r.begin()
			l.awaitPolls(1)
			l.expire()
			r.sound(sent)
		}
		l.write(1, tc.partition)
		req := r.request()
		req.MinBytes, req.MaxBytes = tc.minBytes, own
		r.sound(r.send(req)[0])
		fetches := l.fetchesAt(leader)
		equal(t, name+": most bytes", fetches[len(fetches)-1].req.(*kmsg.FetchRequest).MaxBytes, tc.want)
	}
}

func TestRoutedConsumerMovesWhileItIsBusy(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 0, steeringAbove)
	r := caughtUp(l, f.broker(leader))
	trickle(l, f, r, 2*steerAbove, 3, leader)
	trickle(l, f, r, 100*steerAbove, 2, near)
	trickle(l, f, r, 0, 118, near)
	f.advance(2 * time.Second)
	trickle(l, f, r, 0, 2, leader)
}

func TestSmallBacklogCostsAQuietConsumerOnlySeconds(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, smallBacklog, steeringAbove)
	r := f.broker(leader).reading(12, 0)
	for range smallBacklog {
		r.wantFrom("the backlog", near)
	}
	f.advance(4 * time.Second)
	trickle(l, f, r, 0, 2, leader)
}

func TestFewRecordsAreNoBacklog(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, smallBacklog-1, steeringAbove)
	f.broker(leader).reading(12, 0).wantFrom("routed", leader)
	f.consumer(leader).reading(16, 0).wantFrom("hinted", leader)
}

func TestBacklogAfterASeekOrALongPauseIsRouted(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*fixture, *logReader){
		"a seek":  func(_ *fixture, r *logReader) { r.offsets[0] = 0 },
		"a pause": func(f *fixture, _ *logReader) { f.advance(time.Minute) },
	} {
		l, f := routedSetup(t, 0, steeringAbove)
		r := caughtUp(l, f.broker(leader))
		trickle(l, f, r, 0, 2, leader)
		interrupt(f, r)
		l.write(smallBacklog, 0)
		r.wantFrom(name, near)
	}
}

func TestBacklogIsHintedBeforeAnyOfItIsSent(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 5, steeringAbove)
	r := f.consumer(leader).reading(16, 0, 1, 2)
	equalLists(t, "batches", r.poll(), batch(leader, 2, 0))
	for index, want := range []int32{near, alsoNear, -1} {
		equal(t, "hint", r.last[index].PreferredReadReplica, want)
		equal(t, "end", r.last[index].HighWatermark, 5)
	}
}

func TestHintShowsOnlyTheEndThatIsCommitted(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 0, steeringAbove)
	r := caughtUp(l, f.consumer(leader))
	trickle(l, f, r, 10*steerAbove, 1, leader)
	equalLists(t, "batches with the hint", r.poll())
	equal(t, "hint", r.last[0].PreferredReadReplica, near)
	questions := l.seen(kmsg.ListOffsets)
	equal(t, "questions about ends", len(questions), 2)
	equal(t, "replica id", questions[1].req.(*kmsg.ListOffsetsRequest).ReplicaID, -1)
}

func TestHintedConsumerComesBackWhenItFallsQuietAndStays(t *testing.T) {
	t.Parallel()
	for size, stay := range map[int]int{0: 3, 100 * steerAbove: 103} {
		l, f := routedSetup(t, smallBacklog, steeringAbove)
		home, away := f.consumer(leader).reading(16, 0), f.consumer(near).reading(16, 0)
		equalLists(t, "batches with the hint", home.poll())
		for range smallBacklog - 1 {
			away.wantFrom("the backlog", near)
		}
		l.change(func() { l.padding = size })
		away.wantFrom("the last of it", near)
		trickle(l, f, away, 0, stay, near)
		f.advance(time.Second)
		l.write(1, 0)
		equalLists(t, "batches with the return", away.poll())
		equal(t, "return", away.last[0].PreferredReadReplica, leader)

		if home.offsets = away.offsets; stay > 20 {
			// The leader cannot tell this from the end of a lease.
			equalLists(t, "batches with the renewal", home.poll())
			away.wantFrom("renewed", near)
			f.advance(4 * time.Second)
			home.offsets = away.offsets
		} else {
			home.wantFrom("back", leader)
		}
		trickle(l, f, home, 0, 30, leader)
	}
}

func TestBusyConsumerThatRenewsOnANewConnectionIsHintedAtOnce(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 0, steeringAbove)
	away := f.consumer(near).reading(16, 0)
	trickle(l, f, away, 10*steerAbove, 30, near)
	l.write(1, 0)
	home := f.consumer(leader).reading(16, 0)
	home.offsets = away.offsets
	equalLists(t, "batches with the renewal", home.poll())
	equal(t, "hint", home.last[0].PreferredReadReplica, near)
}

func TestBusyConsumerWithAShortLeaseIsHintedAgainAtOnce(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, smallBacklog, steeringAbove)
	home, away := f.consumer(leader).reading(16, 0), f.consumer(near).reading(16, 0)
	equalLists(t, "batches with the hint", home.poll())
	for range smallBacklog {
		away.wantFrom("the backlog", near)
	}
	for _, lease := range []int{6, 1, 19} {
		trickle(l, f, away, 2*steerAbove, lease, near)
		l.write(1, 0)
		home.offsets = away.offsets
		equalLists(t, "batches with the renewal", home.poll())
		equal(t, "hint", home.last[0].PreferredReadReplica, near)
		away.wantFrom("renewed", near)
	}
}

func TestOverrideKeepsATopicOnItsLeaders(t *testing.T) {
	t.Parallel()
	kept := routing.Override{Topic: routing.NewPatterns("ord*"), ClientID: routing.NewPatterns("app"), Mode: routing.Observe}
	_, f := routedSetup(t, 5, overridden(kept, routing.Override{Topic: routing.NewPatterns("other"), Mode: routing.Observe}))
	f.broker(leader).reading(12, 0).wantFrom("routed", leader)
	f.consumer(leader).reading(16, 0).wantFrom("hinted", leader)
	equal(t, "is counted", f.Snapshot().Savings.Remaining[routing.OptedOut] > 0, true)
	away := f.consumer(near).reading(16, 0)
	away.poll()
	equal(t, "return", away.last[0].PreferredReadReplica, leader)
	another := f.broker(leader).reading(12, 0)
	another.id = "another"
	another.wantFrom("another client", near)
}
