package proxy

import (
	"math"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// identity is all that is derived from who the client is, the settings and the
// brokers. It never changes: when an input does, the connection makes a new one.
type identity struct {
	routing.Situation
	id, rack string
	settings *settings
	client   *client
	// serving is the node that really answers, if known.
	serving int32
	// tags is nil unless the backend wants the zone in client.id.
	tags *tags
	// writeID, unless nil, is the client.id field of a Produce.
	writeID []byte
}

// tags holds client.id with the zone written in.
type tags struct {
	backend *routing.Backend
	zone    string
	id      string
	// encoded is id as a header field.
	encoded []byte
}

func (w *identity) idFor(key int16) string {
	if w.tags != nil && w.tags.backend.Tags(key) {
		return w.tags.id
	}
	return w.id
}

func (w *identity) proxyZone() string { return w.settings.Policy.Rack(w.settings.Policy.OwnZone) }

func (w *identity) stale(s *Server) bool {
	return w.settings != s.settings.Load() || w.Brokers != s.topology.Brokers()
}

func (c *conn) identify(id, rack string) *identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.identifyLocked(id, rack)
}

// renewIdentity brings the identity up to date, with c.mu held. It gives nil
// before the first request.
func (c *conn) renewIdentity() *identity {
	who := c.who.Load()
	if who != nil && who.stale(c.server) {
		return c.identifyLocked(who.id, who.rack)
	}
	return who
}

// reidentify gives the current form of a request's identity.
func (c *conn) reidentify(was *identity) *identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	if who := c.renewIdentity(); who.id == was.id {
		return who
	}
	return was
}

func (c *conn) identifyLocked(id, rack string) *identity {
	s, rack := c.server, clip(rack)
	who := &identity{id: id, rack: rack, settings: s.settings.Load(), serving: routing.NoBrokerID}
	policy, backend := &who.settings.Policy, &s.cfg.Backend
	who.Brokers = s.topology.Brokers()
	seen := routing.Client{Addr: c.source, ID: id, Rack: rack}
	who.Resolution = policy.Resolve(seen, who.Brokers.Racks(), backend.Dialect)
	who.Rack, who.StandIn = policy.Rack(rack), c.standIn
	if c.broker != nil {
		who.serving = c.believed
		if c.standIn || c.believed == routing.NoBrokerID {
			serving, _ := who.Brokers.ByAddress(c.broker.address)
			who.serving = serving.ID
		}
	}
	believed := who.serving
	if c.standIn {
		believed = c.believed
	}
	who.Broker, _ = who.Brokers.ByID(believed)
	who.View = s.topology.View(who.writeTags(backend, seen))
	who.writeID, who.Exempt = who.produceID(backend), s.exemptTopics()

	old := c.who.Load()
	if old != nil && old.id == id {
		who.client = old.client
		if c.leftBehind(old, who) {
			c.drainLocked(CloseLeadersChanged)
		}
	} else {
		who.client, c.noted = s.clients.get(c.source, id), 0
	}
	who.client.resolved(who.Resolution)
	who.Shown, who.Activity = who.client.wasShown, &who.client.activity
	c.noteMode(old, who)
	c.settleLedger()
	c.who.Store(who)
	if c.consumer != nil {
		c.consumer.Update(who.Situation)
	}
	return who
}

// writeTags sets w.tags, and gives the zone tag that brokers will see.
func (w *identity) writeTags(backend *routing.Backend, seen routing.Client) string {
	if len(backend.Tagged) == 0 || backend.Reserved.Match(w.id) {
		return ""
	}
	// client.rack comes after the first Metadata, and other replicas may never see it.
	seen.Rack = ""
	where := w.settings.Policy.Resolve(seen, w.Brokers.Racks(), backend.Dialect)
	id := backend.Dialect.Write(w.id, where.Zone)
	if where.Zone == "" || where.Mode != routing.Steer || len(id) > math.MaxInt16/2 {
		if own := backend.Dialect.Read(w.id); slices.Contains(w.Brokers.Racks(), own) {
			return own
		}
		return ""
	}
	w.tags = &tags{backend: backend, zone: where.Zone, id: id, encoded: wire.AppendString(nil, id, false)}
	return where.Zone
}
