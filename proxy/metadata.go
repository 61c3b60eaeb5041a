package proxy

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// relayLeadersRequest relays Metadata or DescribeTopicPartitions.
func (c *conn) relayLeadersRequest(r *request) error {
	f := relayed
	if kmsg.Key(r.Key) == kmsg.Metadata {
		if err := c.askBrokerRules(r); err != nil {
			return err
		}
		if f = c.leaderFate(r.who); f == relayed {
			f = c.keylessFate(r)
		}
		c.askDirectReplicas(r)
		if c.endpoint.kind == anyBroker && c.noted&bootstraps == 0 {
			c.note(r.who, bootstraps)
			r.who.client.arrive(time.Now())
		}
	}
	if c.picksLeaders(r.who) {
		return c.relayLeaderless(r, f)
	}
	if c.server.cfg.Backend.Leaderless && r.who.cluster.backend != "" {
		// Counted each time, so that the alert lasts as long as the mistake.
		c.server.totals.events[EventLeaderlessRefused].Add(1)
	}
	c.forward(r, f)
	return nil
}

func (c *conn) relayMetadataResponse(p *pending) error {
	c.noteServed()
	switch p.fate {
	case learned:
		return c.absorbRefresh(p)
	case aboutStray:
		return c.absorbStrayCheck(p)
	case aboutReplicas:
		return c.absorbDirectReplicas(p)
	}
	direct := c.directTopics
	if c.directTopics = nil; p.fate == relayed && direct == nil {
		return c.streamMetadata(p)
	}
	return rewrite(c, p, func(resp *kmsg.MetadataResponse) {
		now := time.Now()
		p.who = c.learnFor(p.who, resp, now)
		keepReplicas(resp.Topics, direct)
		c.showMetadata(p, resp, now)
	})
}

// streamMetadata decodes only the brokers, and the topics that consumers are reading.
func (c *conn) streamMetadata(p *pending) error {
	stream, view := c.broker.stream, p.who.View
	walk := stream.MetadataHead(p.version)
	if stream.Err() != nil {
		return stream.Err()
	}
	resp, now := &kmsg.MetadataResponse{Version: p.version}, time.Now()
	if err := decodeBody(resp, walk.WithoutTopics()); err != nil {
		return err
	}
	from, believed := c.server.learnBrokers(view, c.broker.address, resp, now)
	p.who = c.amongNewBrokers(p.who)
	c.showMetadata(p, resp, now)
	shown := resp.AppendTo(nil)
	if shown == nil {
		return badResponse(p.key, p.version, errTooLong)
	}
	walk.SetHead(shown)
	// The last bytes stay queued meanwhile, so the client cannot act on what the proxy has yet to learn.
	watched := walk.PassTopics(func(t wire.Topic) bool { return believed && view.Watches(string(t.Name), t.ID) })
	if watched == nil {
		return nil
	}
	if err := decodeBody(resp, watched); err != nil {
		return err
	}
	learnTopics(view, from, resp.Topics, now)
	return nil
}

// learnFor takes in a response to who's request, and gives who as it is now.
func (c *conn) learnFor(who *identity, resp *kmsg.MetadataResponse, now time.Time) *identity {
	c.server.learn(who.View, c.broker.address, resp, now)
	return c.amongNewBrokers(who)
}

// amongNewBrokers gives who as it is now: brokers just learned may be the first to make its zone known.
func (c *conn) amongNewBrokers(who *identity) *identity {
	if who.Brokers != c.server.topology.Brokers() {
		return c.reidentify(who)
	}
	return who
}

// showMetadata makes a response into what the client is to see.
func (c *conn) showMetadata(p *pending, resp *kmsg.MetadataResponse, now time.Time) {
	if p.fate == forProducer {
		c.showKeyless(p.who, p.correlationID, resp, now)
	}
	shown := make([]int32, len(resp.Brokers))
	for i := range resp.Brokers {
		b := &resp.Brokers[i]
		if shown[i] = b.NodeID; b.Rack != nil {
			b.Rack = new(p.who.ShownRack(*b.Rack))
		}
		c.advertise(p.who, b.NodeID, &b.Host, &b.Port)
	}
	p.who.client.show(shown, c.server.portPlan())
	if p.fate == forLeaver {
		c.showWayOut(p.who, resp)
	}
}
