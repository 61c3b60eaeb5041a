package proxy

import (
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// identity is all that is derived from who the client is, the settings and the
// brokers. It never changes: when an input does, the connection makes a new one.
type identity struct {
	routing.Situation
	id, rack string
	settings *settings
	// cluster is what the brokers had shown of themselves.
	cluster *clusterKind
	client  *client
	// heldBack is set if the mode is bypass, but the client cannot be sent away safely and is only observed.
	heldBack bool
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
	routing.Tag
	// encoded is ID as a header field.
	encoded []byte
}

func (w *identity) idFor(key int16) string {
	if w.tags != nil && w.tags.backend.Tags(key) {
		return w.tags.ID
	}
	return w.id
}

func (w *identity) proxyZone() string { return w.settings.Policy.Rack(w.settings.Policy.OwnZone) }

func (w *identity) stale(s *Server) bool {
	return w.settings != s.settings.Load() || w.Brokers != s.topology.Brokers() || w.cluster != s.cluster.Load()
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

// reidentify gives the current form of a request's identity, unless its response would then need other handling.
func (c *conn) reidentify(was *identity) *identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	if who := c.renewIdentity(); who.id == was.id && who.Mode == was.Mode {
		return who
	}
	return was
}

func (c *conn) identifyLocked(id, rack string) *identity {
	s, rack := c.server, clip(rack)
	who := &identity{id: id, rack: rack, settings: s.settings.Load(), cluster: s.cluster.Load(), serving: routing.NoBrokerID}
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
	who.View, who.MadeUpRacks = s.topology.View(who.writeTags(backend, seen)), backend.AnyBroker
	who.Broker = who.brokerByID(believed, backend)
	who.writeID, who.Exempt = who.produceID(backend), s.exemptTopics()

	old := c.who.Load()
	if old != nil && old.id == id {
		who.client = old.client
	} else {
		who.client, c.noted = s.clients.get(c.source, id), 0
	}
	if rack != "" {
		who.client.note(namesRack)
	}
	who.Shown, who.Activity = who.client.wasShown, &who.client.activity
	c.noteMode(old, who)
	who.client.resolved(who.Resolution)
	c.settleLedger()
	c.who.Store(who)
	if c.consumer != nil {
		c.consumer.Update(who.Situation)
	}
	return who
}

// writeTags sets w.tags, and gives the zone that brokers will read from client.id.
func (w *identity) writeTags(backend *routing.Backend, seen routing.Client) string {
	policy, racks := &w.settings.Policy, w.Brokers.Racks()
	tag, tagged := policy.Tag(backend, seen, racks, w.brokerRules())
	if !tagged {
		return policy.OwnTag(backend, w.id, racks)
	}
	w.tags = &tags{backend: backend, Tag: tag, encoded: wire.AppendString(nil, tag.ID, false)}
	return tag.Zone
}

// brokerByID gives a broker with its zone as its rack, as far as that can be told.
func (w *identity) brokerByID(id int32, backend *routing.Backend) routing.Broker {
	b, known := w.Brokers.ByID(id)
	if !known || !w.MadeUpRacks || b.Rack == w.Zone {
		return b
	}
	// Such a backend shows a tagged client only the brokers of its zone.
	shownAsLocal := w.tags != nil && w.View.Lists(id) || w.tags == nil && backend.Dialect.Read(w.id) != ""
	if b.Rack = w.settings.Policy.BrokerZone(b); b.Rack == "" && shownAsLocal {
		b.Rack = w.Zone
	}
	return b
}
