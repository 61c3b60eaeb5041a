package proxy

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// walksFetch leaves out the versions with no rack and no hints, unless they may need cover for a late broker.
func (c *conn) walksFetch(version int16) bool {
	return version >= wire.FetchHintsVersion || version >= wire.MinFetchVersion && c.server.cfg.Backend.LateReads
}

func (c *conn) relayFetch(r *request) error {
	c.note(r.who, consumes)
	if r.who.Mode == routing.Bypass {
		c.dropClingingFetch()
	}
	from := c.fromClient
	if c.consumer == nil {
		// One that is steered has refreshes of its own.
		c.listBrokersIfWanted()
	}
	if c.stray.due.Load() {
		c.checkStray(from.FetchFirstPartition(r.Version))
	}
	if !c.walksFetch(r.Version) {
		c.note(r.who, fetches)
		c.forward(r, relayed)
		return nil
	}
	if from.Prefetch(); from.Err() != nil {
		return from.Err()
	}
	fetch, plan, f := c.planFetch(r)
	c.note(r.who, fetches)
	time.Sleep(plan.Pause)
	if f == maybeLate {
		if err := c.awaitLag(); err != nil {
			return err
		}
	}
	if len(plan.Refresh) > 0 {
		version := int16(metadataWithFetch11)
		if r.Version >= 13 {
			version = metadataWithFetch13
		}
		c.refresh(plan.Refresh, version)
	}
	if plan.AskEnds {
		if err := c.askEnds(plan.AwaitRefresh); err != nil {
			return err
		}
	}
	if plan.ForceFull {
		from.SpoilSession(fetch)
	}
	if f == steered {
		from.SetMaxWait(fetch, plan.MaxWait)
	}
	if plan.SetRack && plan.Rack != string(fetch.Rack) {
		r.body = wire.Edit{At: fetch.RackAt, With: c.rackField.encode(plan.Rack, r.Version >= 12)}
	}
	c.forward(r, f)
	return nil
}

func (c *conn) planFetch(r *request) (fetch wire.FetchRequest, plan routing.FetchPlan, f fate) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.consumer == nil && !c.server.cfg.Backend.NoFollowers {
		c.consumer = &routing.Consumer{}
		c.consumer.Update(c.who.Load().Situation)
	}
	fetch = c.walkFetch(r.Version, now)
	if c.fromClient.Err() != nil || fetch.FromReplica {
		return fetch, plan, relayed
	}
	c.watch.fetched = true
	if r.who.rack != string(fetch.Rack) {
		r.who = c.identifyLocked(r.who.id, string(fetch.Rack))
	}
	if c.consumer != nil {
		plan = c.consumer.Plan(routing.Fetch{MaxWait: fetch.MaxWait, Batching: fetch.MinBytes > 1}, now)
		c.watch.longPoll = plan.MaxWait
		return fetch, plan, steered
	}
	// A rack beats the tag in client.id, so the two must agree.
	if tags := r.who.tags; tags != nil && len(fetch.Rack) > 0 && r.who.Mode == routing.Steer {
		plan.Rack, plan.SetRack = tags.Name, true
	}
	if c.lag != nil && r.who.tags != nil {
		return fetch, plan, maybeLate
	}
	return fetch, plan, relayed
}

// walkFetch holds the request, and shows it to the consumer if there is one.
func (c *conn) walkFetch(version int16, now time.Time) wire.FetchRequest {
	fetch, consumer := c.fromClient.FetchRequestHead(version), c.consumer
	if c.server.cfg.Backend.LateReads {
		c.walkLaggingFetch(&fetch)
		return fetch
	}
	if consumer == nil {
		c.fromClient.FetchRequestRest(&fetch, func(wire.Topic) {}, func(int32, int64) bool { return false }, func(int32) {})
		return fetch
	}
	consumer.Begin(c.library(), fetch.SessionEpoch > 0, now)
	var topic *routing.FetchedTopic
	c.fromClient.FetchRequestRest(&fetch,
		func(t wire.Topic) { topic = consumer.Topic(t.Name, t.ID, now) },
		func(index int32, offset int64) bool { return consumer.Reads(topic, index, offset, now) },
		func(index int32) { consumer.Forgets(topic, index) })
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
