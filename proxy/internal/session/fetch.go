package session

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// Fetch has a rack and hints from v11, and names topics by id from v13. A fetch session leaves out
// quiet partitions both ways, and can outlive its connection. A replica's fetch is never steered.

// reads is what a connection has fetched. Session.mu guards it, but the request pump,
// which alone sets the pointers, may test them freely.
type reads struct {
	// One of these is set by the first Fetch that is walked, unless the backend has neither followers nor late brokers.
	consumer *consumer.Consumer
	lag      *consumer.Lag
	// fetched is set by a consumer's first Fetch, and longPoll is how long the broker may hold its last.
	fetched  bool
	longPoll time.Duration
	// deliveries counts the partitions that came with records.
	deliveries uint32
}

func (r *reads) follow(who *identity) {
	if r.consumer != nil {
		r.consumer.Update(who.Situation)
	}
}

func (r *reads) close() {
	if r.consumer != nil {
		r.consumer.Close()
	}
}

// walksFetch leaves out the versions with no rack and no hints, unless they may need cover for a late broker.
func (sh *Shared) walksFetch(version int16) bool {
	return version >= wire.FetchHintsVersion || version >= wire.MinFetchVersion && sh.Backend.LateReads
}

// mayHint reports whether the client can be on a follower by the proxy's doing.
func (s *Session) mayHint(who *identity) bool {
	return !s.shared.Backend.NoFollowers && consumer.MayHint(who.Resolution, s.library())
}

func checkFetch(s *Session, r *request) error {
	if limit := s.shared.DecodedBytes; r.Size > limit && s.shared.walksFetch(r.Version) {
		return ending.Failf(ending.DecodeLimit, "a Fetch request has %d bytes, and max-decoded-bytes allows %d", r.Size, limit)
	}
	return nil
}

func relayFetch(s *Session, r *request) error {
	from := s.conn.FromClient()
	if r.who.StandIn && !s.mayHint(r.who) {
		// Nothing would return it from there.
		return ending.StandInEnded
	}
	if r.who.Mode == routing.Bypass {
		dropClingingFetch(s)
	}
	if s.reads.consumer == nil {
		// One that is steered has refreshes of its own.
		listBrokersIfWanted(s)
	}
	if s.stray.due.Load() {
		checkStray(s, wire.FetchFirstPartition(from, r.Version))
	}
	if s.shared.walksFetch(r.Version) {
		// Walking must not wait for the client with the lock held.
		from.Prefetch()
		if from.Err() != nil {
			return from.Err()
		}
		if err := steerFetch(s, r); err != nil {
			return err
		}
	}
	s.shows(r.who, fetches)
	return s.forward(r)
}

func steerFetch(s *Session, r *request) error {
	from := s.conn.FromClient()
	fetch, plan, isConsumers := planFetch(s, r)
	switch tags := r.who.tags; {
	case !isConsumers:
		return nil
	case s.reads.consumer != nil:
		r.response = steeredFetchResponse
		time.Sleep(plan.Pause)
		if len(plan.Refresh) > 0 {
			refresh(s, plan.Refresh)
		}
		if plan.AskEnds {
			if err := askEnds(s, plan.AwaitRefresh); err != nil {
				return err
			}
		}
		if plan.ForceFull {
			wire.SpoilSession(from, fetch)
		}
		wire.SetMaxWait(from, fetch, plan.MaxWait)
	case tags != nil:
		// A rack beats the tag in client.id, so the two must agree.
		plan.Rack, plan.SetRack = tags.Name, len(fetch.Rack) > 0 && r.who.Mode == routing.Steer
		if s.reads.lag != nil {
			r.response = lateFetchResponse
			if err := awaitLag(s); err != nil {
				return err
			}
		}
	}
	if plan.SetRack && plan.Rack != string(fetch.Rack) {
		r.body = wire.Edit{At: fetch.RackAt, With: s.rackField.encode(plan.Rack, r.Version >= 12)}
	}
	return nil
}

// planFetch holds the request. It reports false for one that is malformed, or is no consumer's.
func planFetch(s *Session, r *request) (fetch wire.FetchRequest, plan consumer.FetchPlan, isConsumers bool) {
	from, backend, now := s.conn.FromClient(), &s.shared.Backend, s.shared.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.reads.lag == nil && backend.LateReads:
		s.reads.lag = &consumer.Lag{}
	case s.reads.consumer == nil && !backend.NoFollowers:
		s.reads.consumer = &consumer.Consumer{}
		s.reads.follow(s.who.Load())
	}
	fetch = s.reads.walk(from, r.Version, s.library(), now)
	if from.Err() != nil || fetch.FromReplica {
		return fetch, plan, false
	}
	if r.who.rack != string(fetch.Rack) {
		r.who = s.adopt(s.evidence(r.who.id, clip(string(fetch.Rack))))
	}
	if c := s.reads.consumer; c != nil {
		plan = c.Plan(consumer.Fetch{MaxWait: fetch.MaxWait, Batching: fetch.MinBytes > 1}, now)
	}
	s.reads.fetched, s.reads.longPoll = true, plan.MaxWait
	return fetch, plan, true
}

func (r *reads) walk(from *wire.Stream, version int16, traits library.Traits, now time.Time) wire.FetchRequest {
	fetch := wire.FetchRequestHead(from, version)
	switch c, lag := r.consumer, r.lag; {
	case c != nil:
		c.Begin(traits, fetch.SessionEpoch > 0, now)
		var topic *consumer.FetchedTopic
		wire.FetchRequestRest(from, &fetch,
			func(t wire.Topic) { topic = c.Topic(t.Name, t.ID, now) },
			func(index int32, offset int64) bool { return c.Reads(topic, index, offset, now) },
			func(index int32) { c.Forgets(topic, index) })
	case lag != nil:
		var topic consumer.LagTopic
		wire.FetchRequestRest(from, &fetch,
			func(t wire.Topic) { topic = lag.Topic(t.Name, t.ID) },
			func(index int32, offset int64) bool { lag.Reads(topic, index, offset); return false },
			func(int32) {})
	default:
		wire.FetchRequestRest(from, &fetch, func(wire.Topic) {}, func(int32, int64) bool { return false }, func(int32) {})
	}
	return fetch
}

// stringField keeps a string's encoding for as long as the string is the same.
type stringField struct {
	value    string
	flexible bool
	encoded  []byte
}

func (f *stringField) encode(value string, flexible bool) []byte {
	if f.encoded == nil || f.value != value || f.flexible != flexible {
		*f = stringField{value, flexible, wire.AppendString(nil, value, flexible)}
	}
	return f.encoded
}
