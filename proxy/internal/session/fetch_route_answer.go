package session

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/proxy/internal/side"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
)

// A follower's answer with no records is never passed on. It may hide an error, and some
// clients take an empty answer short of the partition's end for a broken connection.

var (
	errThrottled  = errors.New("the answer is throttled")
	errOutOfOrder = errors.New("the broker answered out of order")
)

// answer is the head of one. A sparse one has only the partitions that have changed.
type answer struct {
	wire.FetchResponse
	hasRecords, sparse bool
}

// readNext reads the oldest answer that has come, and reports whether the client now has its response,
// or with an error a part of it.
func (rt *routed) readNext() (answered bool, err error) {
	conn := rt.sides.Next(func(slot int) bool { return rt.router.Poll(slot).Dormant() }, rt.deadline())
	if conn == nil {
		rt.show(nil)
		return true, rt.s.conn.InTurn(relay.Frame(rt.merger.Empty()))
	}
	poll := rt.router.Poll(conn.Slot)
	from, size, err := conn.Answer()
	if err != nil {
		conn.Done(false)
		rt.fail(poll, err)
		return false, nil
	}
	head, err := rt.inspect(from, conn, poll)
	if ledger := rt.ledgerOf(poll); err != nil || poll.Abandoned() {
		// No direct client would have had it sent.
		ledger.Told(size)
	} else {
		ledger.Received(stats.Fetch, size)
	}
	switch {
	case err != nil && !errors.Is(err, errThrottled):
		conn.Done(false)
		rt.fail(poll, err)
		return false, nil
	case err != nil || poll.Abandoned():
		from.DropRest()
	case head.hasRecords || poll.Home:
		answered, err = true, rt.pass(from, head, poll)
	case !rt.takeEmpty(from, head, poll) && rt.router.WaitedOut(poll):
		rt.show(nil)
		from.Emit(rt.merger.Empty())
		from.Flush()
		answered, err = true, from.Err()
	}
	if !answered {
		err = nil
	} else if err != nil && !from.SinkFailed() {
		err = ending.Failf(ending.BadResponse, "%s failed half-way through a routed response: %w", poll.Broker.Address(), err)
	}
	conn.Done(err == nil)
	rt.s.mu.Lock()
	defer rt.s.mu.Unlock()
	if rt.router.Done(poll); err != nil && !from.SinkFailed() {
		rt.router.Failed(poll, consumer.Unreachable, rt.s.shared.Now())
	}
	return answered, err
}

// deadline gives nil if a poll will end the request's wait.
func (rt *routed) deadline() <-chan time.Time {
	at, needed := rt.router.Deadline()
	if !needed {
		return nil
	}
	if rt.timer == nil {
		rt.timer = time.NewTimer(0)
	}
	rt.timer.Reset(at.Sub(rt.s.shared.Now()))
	return rt.timer.C
}

// inspect holds an answer's head, and checks as much as can be before any of it is passed on.
func (rt *routed) inspect(from *wire.Stream, conn *side.Conn, poll *consumer.Poll) (head answer, err error) {
	if err := checkOwnID(from); err != nil {
		return head, err
	}
	head.FetchResponse = wire.FetchResponseHead(from, conn.FetchVersion())
	if head.sparse, err = rt.followSession(poll, head.FetchResponse); err != nil {
		return head, err
	}
	var empty int
	head.hasRecords, empty = wire.FetchHasRecords(from, head.FetchResponse, nil, nil)
	if head.ThrottleMillis > 0 {
		rt.request.who.Activity.Throttled(rt.s.shared.Now())
	}
	switch err := cmp.Or(from.Err(), kerr.ErrorForCode(head.Error)); {
	case err != nil, head.hasRecords, poll.Abandoned(), empty == poll.Partitions():
		return head, err
	case head.ThrottleMillis > 0:
		return head, errThrottled
	case head.sparse && empty < poll.Partitions():
		return head, nil
	}
	return head, fmt.Errorf("the broker answered for %d of %d partitions", empty, poll.Partitions())
}

// takeEmpty reads an answer with no records, and reports whether any of its partitions is to be asked for again.
func (rt *routed) takeEmpty(from *wire.Stream, head answer, poll *consumer.Poll) (again bool) {
	s, now := rt.s, rt.s.shared.Now()
	var topic *consumer.FetchedTopic
	var longestPause time.Duration
	// inspect has held all of this, so it does not wait.
	s.mu.Lock()
	wire.FetchHasRecords(from, head.FetchResponse,
		func(t wire.Topic) { topic = s.reads.consumer.Topic(t.Name, t.ID, now) },
		func(p wire.FetchPartition) {
			wanted, pause := rt.router.TakeEmpty(topic, fetched(p), now)
			again, longestPause = again || wanted, max(longestPause, pause)
		})
	if head.sparse {
		wanted, pause := rt.router.TakeUnchanged(poll, now)
		again, longestPause = again || wanted, max(longestPause, pause)
	}
	s.mu.Unlock()
	from.DropRest()
	time.Sleep(longestPause)
	return again
}

// show readies the response that poll gives, or with nil one with no records.
func (rt *routed) show(poll *consumer.Poll) {
	rt.merger.Begin(rt.request.Version, rt.request.CorrelationID)
	rt.s.mu.Lock()
	defer rt.s.mu.Unlock()
	rt.router.Show(poll, func(p consumer.Shown) {
		if topic := rt.splitter.Topic(p.Read); p.Answered {
			rt.merger.Expect(p.Topic, topic)
		} else {
			rt.merger.Blank(p.Topic, topic, wire.FetchPartition{
				Index: p.Index, LogStart: p.LogStart, FetchAnswer: wire.FetchAnswer{HighWatermark: p.High, LastStable: p.Stable},
			})
		}
	})
}

// pass streams an answer to the client.
func (rt *routed) pass(from *wire.Stream, head answer, poll *consumer.Poll) error {
	s, now := rt.s, rt.s.shared.Now()
	var topic *consumer.FetchedTopic
	track := func(t wire.Topic) { topic = trackTopic(s, rt.ledgerOf(poll), t, now) }
	judge := func(p wire.FetchPartition) wire.FetchAnswer {
		if poll.Home {
			return steerPartition(s, topic, p, now)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		v := rt.router.Take(topic, fetched(p), now)
		rt.ledger.Fetched(v.Reason, v.Saved, p.RecordBytes)
		return answerOf(v)
	}
	if head.sparse {
		rt.show(nil)
		rt.merger.PassSparse(from, head.FetchResponse, track, judge, rt.router.WasAnswered)
	} else {
		rt.show(poll)
		rt.merger.Pass(from, head.FetchResponse, track, judge)
	}
	// What has failed is best not sent: the client would see a part of a frame either way.
	if from.Err() == nil {
		from.Flush()
	}
	return from.Err()
}
