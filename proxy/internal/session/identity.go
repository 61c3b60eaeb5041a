package session

import (
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// evidence is all that an identity is worked out from, apart from what is fixed for the connection.
type evidence struct {
	id, rack string
	// user is nil unless a login has named one.
	user   *string
	traits library.Traits
	// link is nil until a broker has been dialled.
	link     *link
	settings *Settings
	brokers  *topology.Brokers
	cluster  *clusterKind
}

// identity is who the client is and what may be done with it. It never changes: new evidence makes a new one.
type identity struct {
	evidence
	consumer.Situation
	client *client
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

// identify works out an identity, and changes nothing else.
func (sh *Shared) identify(e evidence, source netip.Addr, c *client) *identity {
	policy, backend, racks := &e.settings.Policy, &sh.Backend, e.brokers.Racks()
	seen := routing.Client{Addr: source, ID: e.id, Rack: e.rack, User: codec.Text(e.user)}
	who := &identity{evidence: e, client: c, serving: topology.NoBrokerID, Situation: consumer.Situation{
		Brokers: e.brokers, MadeUpRacks: backend.AnyBroker, Resolution: policy.Resolve(seen, racks, backend.Dialect),
		Rack: policy.Rack(e.rack), RackAliased: policy.Rack(e.rack) != e.rack, Shown: c.wasShown, Activity: &c.activity, Exempt: sh.exemptTopics(),
		Kept: policy.KeptOnLeaders(seen), SteerAbove: policy.SteerAbove,
	}}
	if tag, tagged := policy.Tag(backend, seen, racks, who.brokerRules()); tagged {
		who.tags = &tags{backend: backend, Tag: tag, encoded: wire.AppendString(nil, tag.ID, false)}
		who.View = sh.topology.View(tag.Zone)
	} else {
		who.View = sh.topology.View(policy.OwnTag(backend, e.id, racks))
	}
	believed := who.serving
	if e.link != nil {
		who.serving, who.StandIn = e.link.serving(e.brokers), e.link.standIn
		if believed = who.serving; who.StandIn {
			believed = e.link.believed
		}
	}
	who.Broker = who.brokerByID(believed, backend)
	who.writeID = who.produceID(backend)
	if who.Mode == routing.Bypass && who.cannotLeave(backend) {
		who.heldBack, who.Mode = true, routing.Observe
	}
	return who
}

// idFor gives the client.id for a request of the proxy's own.
func (w *identity) idFor(key int16) string {
	if w.tags != nil && w.tags.backend.Tags(key) {
		return w.tags.ID
	}
	return w.id
}

// idField gives the client.id field for the client's request, or nil to keep its own.
func (w *identity) idField(key int16) []byte {
	switch {
	case key == kmsg.Produce.Int16():
		return w.writeID
	case w.tags != nil && w.tags.backend.Tags(key):
		return w.tags.encoded
	}
	return nil
}

// brokerByID gives a broker with its zone as its rack, as far as that can be told.
func (w *identity) brokerByID(id int32, backend *routing.Backend) topology.Broker {
	b, known := w.Brokers.ByID(id)
	if !known || !w.MadeUpRacks || b.Rack == w.Zone {
		return b
	}
	// Such a backend shows a tagged client only the brokers of its zone.
	shownAsLocal := w.tags != nil && w.View.Lists(id) || w.tags == nil && backend.Dialect.Read(w.id) != ""
	if b.Rack = w.settings.Policy.BrokerZone(b.Rack, b.Host); b.Rack == "" && shownAsLocal {
		b.Rack = w.Zone
	}
	return b
}

func (s *Session) evidence(id, rack string) evidence {
	sh := s.shared
	return evidence{id, rack, s.attribution.user.Load(), s.library(), s.link.Load(), sh.Settings.Load(), sh.topology.Brokers(), sh.cluster.Load()}
}

// identifyAs is how the request pump keeps the identity up to date.
func (s *Session) identifyAs(id, rack string) *identity {
	if who := s.who.Load(); who != nil && who.evidence == s.evidence(id, rack) {
		return who
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.adopt(s.evidence(id, clip(rack)))
}

// identity brings it up to date under the same client.id and rack. There must have been a request.
func (s *Session) identity() *identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	who := s.who.Load()
	return s.adopt(s.evidence(who.id, who.rack))
}

// adopt moves the connection to the identity that follows from e, with s.mu held.
func (s *Session) adopt(e evidence) *identity {
	was := s.who.Load()
	var c *client
	switch {
	case was == nil || was.id != e.id:
		c = s.shared.clientAt(s.origin.Source, e.id)
		s.habits.Store(0)
		if c.bill.countConnections(1); was != nil {
			was.client.bill.countConnections(-1)
		}
	case was.evidence == e:
		return was
	default:
		c = was.client
	}
	who := s.shared.identify(e, s.origin.Source, c)
	c.resolved(who.Resolution, e.rack)
	s.leaving.follow(was, who, s.shared.Now())
	s.flushLedger()
	s.who.Store(who)
	s.reads.follow(who)
	return who
}
