package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// sessionSetup has a client that keeps fetch sessions read one record from each of two partitions at near.
func sessionSetup(t *testing.T, version int16) (*logged, *fixture, *logReader) {
	l, f := routedSetup(t, 1)
	l.change(func() { l.sessions = logSessions{} })
	r := f.broker(leader).reading(version, 0, 3)
	r.takesSparse = true
	equalLists(t, "backlog", r.poll(), batch(near, 0, 0), batch(near, 3, 0))
	return l, f, r
}

func lastFetchAt(l *logged, node int32) *kmsg.FetchRequest {
	fetches := l.fetchesAt(node)
	return fetches[len(fetches)-1].req.(*kmsg.FetchRequest)
}

func TestFollowerIsAskedOnlyAboutWhatHasChanged(t *testing.T) {
	t.Parallel()
	for _, version := range []int16{7, 10, 11, 12, 17} {
		l, f, r := sessionSetup(t, version)
		for range 3 {
			l.write(1, 0)
			r.wantFrom("the busy partition", near)
			equal(t, "the quiet partition's end", r.last[3].HighWatermark, 1)
		}
		sent := lastFetchAt(l, near)
		equal(t, "epoch", sent.SessionEpoch, 3)
		equal(t, "partitions named", len(sent.Topics[0].Partitions), 1)

		r.partitions = []int32{3}
		l.write(1, 0, 3)
		r.wantFrom("with the other paused", near)
		equalLists(t, "forgotten", lastFetchAt(l, near).ForgottenTopics[0].Partitions, 0)
		f.wantNoFailure()
	}
}

func TestLostSideSessionIsOpenedAgainAtTheSameFollower(t *testing.T) {
	t.Parallel()
	l, _, r := sessionSetup(t, 12)
	l.change(func() { clear(l.sessions) })
	l.write(1, 0)
	r.wantFrom("after the eviction", near)
	equal(t, "epoch", lastFetchAt(l, near).SessionEpoch, 0)
	equal(t, "fetches at the leader", len(l.fetchesAt(leader)), 0)
}

func TestEmptySparseAnswerShowsEveryPartition(t *testing.T) {
	t.Parallel()
	l, _, r := sessionSetup(t, 10)
	sent := r.begin()
	l.awaitPolls(1)
	l.expire()
	equal(t, "batches", len(r.sound(sent)), 0)
	equal(t, "end", r.last[3].HighWatermark, 1)
}

func TestClientThatAsksForNoSessionGetsNoneOnItsSideConnections(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 1)
	r := f.broker(leader).reading(12, 0)
	req := r.request()
	req.SessionEpoch = -1
	equalLists(t, "batches", r.sound(r.send(req)[0]), batch(near, 0, 0))
	equal(t, "epoch", lastFetchAt(l, near).SessionEpoch, -1)
}

func TestRoutedClientsTopicsAreRefreshedInItsZone(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 9)
	l.change(func() { l.padding = 1 << 20 })
	r := f.broker(leader).reading(12, 0)
	r.wantFrom("first", near)
	askedAt := func(node int32) int {
		return len(l.matching(func(c *call) bool { return c.key == kmsg.Metadata && c.node == node && c.clientID == r.id }))
	}
	before := askedAt(leader)
	for range 5 {
		f.skip(900 * time.Millisecond)
		r.wantFrom("later", near)
	}
	equal(t, "questions at the leader", askedAt(leader), before)
	equal(t, "the follower was asked", askedAt(near) > 0, true)
}
