package session

import (
	"cmp"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
)

// Fetch has a rack and hints from v11, and names topics by id from v13. A fetch session leaves out
// quiet partitions both ways, and can outlive its connection. A replica's fetch is never steered.

// reads is what a connection has fetched. Session.mu guards it, but the request pump,
// which alone sets the pointers, may test them freely.
type reads struct {
	// One of these is set by the first Fetch that is walked, unless the backend has neither followers nor late brokers.
	consumer *consumer.Consumer
	lag      *consumer.Lag
	// routed is set by the first Fetch that is split.
	routed *routed
	// fetched is set by a consumer's first Fetch, and longPoll is how long the broker may hold its last.
	fetched  bool
	longPoll time.Duration
	// wantsSession is set by the first Fetch that asks for a fetch session.
	wantsSession bool
	// deliveries counts the partitions that came with records.
	deliveries uint32
}

func (r *reads) follow(who *identity) {
	if r.consumer != nil {
		r.consumer.Update(who.Situation)
	}
}

func (r *reads) close(now time.Time) {
	if r.consumer != nil {
		r.consumer.Router().HungUp(now)
		r.consumer.Close()
	}
	r.cutSides()
}

func (r *reads) cutSides() {
	if r.routed != nil {
		r.routed.sides.Close()
	}
}

// walksFetch leaves out the versions with no rack and no hints, unless they may be routed, or need cover for a late broker.
func (s *Session) walksFetch(version int16) bool {
	return version >= wire.FetchHintsVersion || version >= wire.MinFetchVersion && (s.shared.Backend.LateReads || s.followersServe())
}

// followersServe reports whether the brokers are new enough for that. Some clients never ask for their versions.
func (s *Session) followersServe() bool {
	return !s.shared.Backend.NoFollowers && cmp.Or(s.offer.fetchVersion.Load(), s.shared.fetchVersion.Load()) >= wire.FetchHintsVersion
}

// mayHint reports whether the client can be on a follower by the proxy's doing.
func (s *Session) mayHint(who *identity) bool {
	return !s.shared.Backend.NoFollowers && consumer.MayHint(who.Resolution, s.library())
}

func checkFetch(s *Session, r *request) error {
	if limit := s.shared.DecodedBytes; r.Size > limit && s.walksFetch(r.Version) {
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
	askTopicNames(s)
	if s.stray.due.Load() {
		checkStray(s, wire.FetchFirstPartition(from, r.Version))
	}
	if s.walksFetch(r.Version) {
		// Walking must not wait for the client with the lock held.
		from.Prefetch()
		if from.Err() != nil {
			return from.Err()
		}
		if answered, err := steerFetch(s, r); answered || err != nil {
			return err
		}
	}
	s.shows(r.who, fetches)
	return s.forward(r)
}

// steerFetch reports whether it has answered the request. If not, that is to be forwarded.
func steerFetch(s *Session, r *request) (answered bool, err error) {
	fetch, plan, isConsumers := planFetch(s, r)
	s.shows(r.who, fetches)
	switch tags := r.who.tags; {
	case !isConsumers:
		return false, nil
	case s.reads.consumer != nil:
		r.response = steeredFetchResponse
		if err = followPlan(s, &fetch, &plan); err == nil && s.reads.consumer.Router() != nil {
			answered, err = routeFetch(s, r, &fetch)
		}
	case tags != nil:
		// A rack beats the tag in client.id, so the two must agree.
		plan.Rack, plan.SetRack = tags.Name, len(fetch.Rack) > 0 && r.who.Mode == routing.Steer
		if s.reads.lag != nil {
			r.response, err = lateFetchResponse, awaitLag(s)
		}
	}
	if plan.SetRack && !answered && r.Version >= wire.FetchHintsVersion && plan.Rack != string(fetch.Rack) {
		r.body = wire.Edit{At: fetch.RackAt, With: s.rackField.encode(plan.Rack, r.Version >= 12)}
	}
	return answered, err
}

// followPlan asks what has to be known first, and edits the held request.
func followPlan(s *Session, fetch *wire.FetchRequest, plan *consumer.FetchPlan) error {
	time.Sleep(plan.Pause)
	if len(plan.Probes) > 0 {
		if err := probe(s, plan); err != nil {
			return err
		}
	}
	if len(plan.Refresh) > 0 && (plan.RefreshAt == nil || !s.reads.routed.refreshAt(plan.RefreshAt, plan.Refresh)) {
		refresh(s, plan.Refresh)
	}
	if plan.AwaitRefresh {
		if err := s.conn.AwaitResponses(); err != nil {
			return err
		}
	}
	checkSelectorInMidRead(s)
	if plan.AskEnds {
		askEnds(s, fetch)
	}
	if plan.Survey {
		if err := survey(s, fetch, plan); err != nil {
			return err
		}
	}
	if plan.ForceFull {
		wire.SpoilSession(s.conn.FromClient(), *fetch)
	}
	if plan.MaxBytes > 0 {
		wire.LimitBytes(s.conn.FromClient(), *fetch, plan.MaxBytes)
	}
	wire.SetMaxWait(s.conn.FromClient(), *fetch, plan.MaxWait)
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
	fetch = wire.FetchRequestHead(from, r.Version)
	if !s.reads.fetched {
		// The rack comes last, and may be what gives the client its zone.
		skimFetch(from, &fetch)
		adoptRack(s, r, fetch)
	}
	s.reads.walk(from, &fetch, consumer.Request{
		Library: s.library(), Version: r.Version, TakesHints: r.Version >= wire.FetchHintsVersion, LoginIsUnique: s.login.unique,
		MayProbe:    s.offer.describesPartitions.Load(),
		Incremental: fetch.SessionEpoch > 0, Committed: fetch.Committed, MaxWait: fetch.MaxWait, MinBytes: fetch.MinBytes,
	}, now)
	if from.Err() != nil || fetch.FromReplica {
		return fetch, plan, false
	}
	adoptRack(s, r, fetch)
	if c := s.reads.consumer; c != nil {
		plan = c.Plan(now)
	}
	s.reads.fetched, s.reads.longPoll = true, plan.MaxWait
	s.reads.wantsSession = s.reads.wantsSession || r.Version >= sessionsVersion && fetch.SessionEpoch >= 0
	return fetch, plan, true
}

// adoptRack runs with s.mu held.
func adoptRack(s *Session, r *request, fetch wire.FetchRequest) {
	if !fetch.FromReplica && r.who.rack != string(fetch.Rack) {
		r.who = s.adopt(s.evidence(r.who.id, clip(string(fetch.Rack))))
	}
}

func skimFetch(from *wire.Stream, fetch *wire.FetchRequest) {
	wire.FetchRequestRest(from, fetch, func(wire.Topic) {}, func(int32, int64) bool { return false }, func(int32) {})
}

func (r *reads) walk(from *wire.Stream, fetch *wire.FetchRequest, head consumer.Request, now time.Time) {
	switch c, lag := r.consumer, r.lag; {
	case fetch.FromReplica:
		skimFetch(from, fetch)
	case c != nil:
		c.Begin(head, now)
		var topic *consumer.FetchedTopic
		wire.FetchRequestRest(from, fetch,
			func(t wire.Topic) { topic = c.Topic(t.Name, t.ID, now) },
			func(index int32, offset int64) bool { return c.Reads(topic, index, offset, now) },
			func(index int32) { c.Forgets(topic, index) })
	case lag != nil:
		var topic consumer.LagTopic
		wire.FetchRequestRest(from, fetch,
			func(t wire.Topic) { topic = lag.Topic(t.Name, t.ID) },
			func(index int32, offset int64) bool { lag.Reads(topic, index, offset); return false },
			func(int32) {})
	default:
		skimFetch(from, fetch)
	}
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
