package proxy_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func overridden(overrides ...routing.Override) option {
	return func(cfg *proxy.Config) { cfg.Settings.Policy.Overrides = overrides }
}

func TestBacklogIsRoutedFromItsFirstByteAtEveryVersion(t *testing.T) {
	t.Parallel()
	for _, socket := range []option{unchanged, opaque} {
		for _, padding := range []int{0, 1 << 20} {
			l, f := routedSetup(t, 3, socket, steeringAbove)
			l.change(func() { l.padding = padding })
			for version := int16(wire.MinFetchVersion); version <= wire.MaxFetchVersion; version++ {
				r := f.broker(leader).reading(version, 0, 3)
				for offset := range int64(2) {
					equalLists(t, "batches", r.poll(), batch(near, 0, offset), batch(near, 3, offset))
					equal(t, "hint", r.last[0].PreferredReadReplica, -1)
				}
				fetches := l.fetchesAt(near)
				sent := fetches[len(fetches)-1]
				req := sent.req.(*kmsg.FetchRequest)
				equal(t, "version", req.Version, max(version, 11))
				equal(t, "client.id and rack", [2]string{sent.clientID, req.Rack}, [2]string{"app", "az2"})
				equal(t, "asks for a session", req.SessionEpoch == 0, version >= 7)
			}
			equal(t, "fetches at the leader", len(l.fetchesAt(leader)), 0)
			f.wantNoFailure()
		}
	}
}

func TestOverrideRoutesALibraryThatWouldBeHinted(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 1, overridden(routing.Override{Via: routing.ViaRoute}))
	f.consumer(leader).reading(16, 0).wantFrom("Java", near)
}

func TestHintedLibraryIsRoutedAtAVersionWithNoHints(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 1)
	f.broker(leader).as(software{"sarama", "v1.47.0"}).reading(10, 0).wantFrom("Sarama", near)
}

func TestClientIsRoutedByTheRackOfItsFirstFetch(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 1, inZone(""))
	r := f.broker(leader).reading(12, 0)
	req := r.request()
	req.Rack = "az2"
	equalLists(t, "batches", r.sound(r.send(req)[0]), batch(near, 0, 0))
}

func TestSeveralSourcesAnswerInTurnAndNothingIsFetchedTwice(t *testing.T) {
	t.Parallel()
	for _, version := range []int16{4, 11, 17} {
		l, f := routedSetup(t, 3)
		r := f.broker(leader).reading(version, 0, 1, 2, 3)
		var got, want []string
		for offset := range int64(3) {
			want = append(want, batch(near, 0, offset), batch(alsoNear, 1, offset), batch(leader, 2, offset), batch(near, 3, offset))
		}
		for range 3 * 3 {
			got = append(got, r.poll()...)
			for _, index := range []int32{0, 1, 3} {
				equal(t, "end", r.last[index].HighWatermark, 3)
			}
		}
		slices.Sort(got)
		equalLists(t, "batches", got, slices.Sorted(slices.Values(want))...)
		for _, node := range []int32{near, alsoNear, leader} {
			asked := slices.DeleteFunc(l.fetchesAt(node), func(c *call) bool { return c.req.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset == 3 })
			equal(t, "fetches that found records", len(asked), 3)
		}
	}
}

func TestBusyPartitionWaitsForNoOthersLongPoll(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 0)
	r := f.broker(leader).reading(12, 1, 2, 3)
	l.write(1, 1)
	r.wantFrom("beside two quiet sources", alsoNear)
	l.awaitPolls(2)
	// This one joins the fetch while its broker holds a poll for partition 3.
	r.partitions = []int32{0, 2, 3}
	for range 5 {
		l.write(1, 0)
		r.wantFrom("beside a quiet partition of its own source", near)
	}
	equal(t, "polls for the quiet partition at the leader", len(l.fetchesAt(leader)), 1)
}

func TestKeptAnswerServesOnlyTheSamePartitionsAtTheSameOffsets(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change  func(*logReader)
		want    []string
		fetches int
	}{
		"unchanged":     {func(*logReader) {}, []string{batch(near, 0, 0), batch(near, 3, 0)}, 1},
		"a seek":        {func(r *logReader) { r.offsets[3] = 1 }, []string{batch(near, 0, 0), batch(near, 3, 1)}, 2},
		"one is paused": {func(r *logReader) { r.partitions = []int32{1, 3} }, []string{batch(near, 3, 0)}, 2},
		"a new version": {func(r *logReader) { r.version = 13 }, []string{batch(near, 0, 0), batch(near, 3, 0)}, 2},
	} {
		l, f := routedSetup(t, 0)
		r := f.broker(leader).reading(11, 1, 0, 3)
		l.write(2, 1)
		r.wantFrom(name, alsoNear)
		l.awaitPolls(1)
		l.write(2, 0, 3)
		r.partitions = []int32{1}
		r.wantFrom("while the others are paused", alsoNear)
		r.partitions = []int32{1, 0, 3}
		test.change(r)
		equalLists(t, name, r.poll(), test.want...)
		equal(t, name+": fetches", len(l.fetchesAt(near)), test.fetches)
	}
}

func TestEmptyResponseComesAtTheEndOfTheClientsOwnPoll(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 1)
	r := f.broker(leader).reading(10, 0)
	r.wantFrom("backlog", near)
	sent := r.begin()
	l.awaitPolls(1)
	l.expire()
	equalLists(t, "batches", r.sound(sent))
	equal(t, "end", r.last[0].HighWatermark, 1)
	equal(t, "wait", l.fetchesAt(near)[1].req.(*kmsg.FetchRequest).MaxWaitMillis, 1000)
}

func TestLaggingFollowerShowsNoFalseEndAndHoldsARecordBackForOneWaitAtMost(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 2)
	l.change(func() { l.lag = 1 })
	r := f.broker(leader).reading(10, 0)
	r.wantFrom("what the follower has", near)
	equal(t, "end", r.last[0].HighWatermark, 2)
	sent := r.begin()
	l.awaitPolls(1)
	f.skip(1100 * time.Millisecond)
	l.expire()
	equalLists(t, "what it lacks after the whole wait", r.sound(sent), batch(leader, 0, 1))
	equal(t, "wait", l.fetchesAt(near)[1].req.(*kmsg.FetchRequest).MaxWaitMillis, 1000)
}

func TestLaggingFollowerShowsNoFalseEndAfterAPause(t *testing.T) {
	t.Parallel()
	for _, pause := range []time.Duration{3 * time.Second, 8 * time.Second, 15 * time.Second, 25 * time.Second} {
		l, f := routedSetup(t, 1)
		r := f.broker(leader).reading(10, 0)
		r.wantFrom("before the pause", near)
		l.change(func() { l.lag = 1 })
		l.write(10, 0)
		f.advance(pause)
		r.wantFrom("after "+pause.String(), near)
		equal(t, "end after "+pause.String(), r.last[0].HighWatermark, 11)
	}
}

func TestFollowerThatLacksARecordIsAskedAgainForAWhile(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]int32{"it catches up": near, "it does not": leader} {
		l, f := routedSetup(t, 1)
		l.spoil(near, func(_ *call, resp *kmsg.FetchResponse) bool {
			p := &resp.Topics[0].Partitions[0]
			p.HighWatermark, p.LastStableOffset, p.RecordBatches = 0, 0, nil
			return true
		})
		r := f.broker(leader).reading(10, 0)
		sent := r.begin()
		eventually(t, name+": the follower is asked again", func() bool { return len(l.fetchesAt(near)) > 2 })
		if from == near {
			l.change(func() { l.edit = nil })
		} else {
			f.skip(600 * time.Millisecond)
		}
		equalLists(t, name, r.sound(sent), batch(from, 0, 0))
	}
}

func TestSessionIsBrokenToRouteAndNoOtherIsOpened(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 2)
	r := f.broker(leader).reading(12, 0)
	req := r.request()
	req.SessionID, req.SessionEpoch = 9, 5
	equal(t, "error", r.ask(req).(*kmsg.FetchResponse).ErrorCode, kerr.InvalidFetchSessionEpoch.Code)
	equal(t, "session", r.ask(r.request()).(*kmsg.FetchResponse).SessionID, 0)
	r.partitions = []int32{2}
	r.wantFrom("a request with nothing to route", leader)
	equal(t, "epoch", l.fetchesAt(leader)[1].req.(*kmsg.FetchRequest).SessionEpoch, -1)
}

func TestRoutedResponseKeepsItsPlaceAmongOthers(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 2)
	r := f.broker(leader).reading(12, 0)
	for range 2 {
		sent := r.send(produce(1, nil), r.request(), metadata())
		r.receive(sent[0])
		equal(t, "batches", len(r.sound(sent[1])), 1)
		r.receive(sent[2])
	}
}

func TestDrainWaitsForARoutedResponse(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 0)
	r := f.broker(leader).reading(12, 0)
	sent := r.begin()
	l.awaitPolls(1)
	go func() { _ = f.Drain(t.Context()) }()
	eventually(t, "the proxy drains", func() bool { return f.Ready() != nil })
	f.advance(time.Second)
	l.write(1, 0)
	equalLists(t, "batches", r.sound(sent), batch(near, 0, 0))
	r.wantClosed()
	f.wantCloses(ending.Shutdown, 1)
}

func TestSideConnectionsEndWithTheirClientOrTheirUse(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*fixture, *logReader){
		"the client leaves": func(_ *fixture, r *logReader) { r.Close() },
		"it stops reading": func(f *fixture, _ *logReader) {
			f.advanceUntil("they are unused", func() bool { return f.Snapshot().SideConnections == 0 })
		},
		"the proxy stops": func(f *fixture, r *logReader) { r.begin(); f.stop(); f.awaitStop() },
	} {
		l, f := routedSetup(t, 0)
		r := f.broker(leader).reading(12, 0, 1)
		l.write(1, 0)
		r.wantFrom(name, near)
		l.awaitPolls(1)
		equal(t, "side connections", f.Snapshot().SideConnections, 2)
		end(f, r)
		eventually(t, name, func() bool { return f.Snapshot().SideConnections == 0 })
	}
}

func TestRoutedClientsOwnConnectionIsKeptInUse(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 100)
	r := f.broker(leader).reading(12, 0)
	for range 60 {
		r.poll()
		f.advance(time.Second)
	}
	asked := l.matching(func(c *call) bool {
		return c.key == kmsg.ListOffsets && len(c.req.(*kmsg.ListOffsetsRequest).Topics) == 0
	})
	equal(t, "questions in a minute", len(asked), 2)
}

func TestRoutedBytesCountAsLocalAndSaved(t *testing.T) {
	t.Parallel()
	const size = 100 << 10
	l, f := routedSetup(t, 1)
	l.change(func() { l.padding = size })
	r := f.broker(leader).reading(12, 0, 2)
	equal(t, "batches", len(r.poll())+len(r.poll()), 2)
	r.Close()
	l.awaitPolls(1)
	f.awaitConnections(0)
	snap, batchBytes := f.Snapshot(), uint64(size+len(batch(near, 0, 0)))
	// The follower has been asked once or twice, by which source answered first.
	equal(t, "saved is the batch and its headers", snap.Savings.Avoided-batchBytes < 400, true)
	equal(t, "with no local replica, in batches", snap.Savings.Remaining[routing.NoReplica]/batchBytes, 1)
	equal(t, "paths", len(snap.Traffic), 2)
	for _, path := range snap.Traffic {
		equal(t, "batches from "+path.BrokerZone, path.ToClient/batchBytes, 1)
	}
}
