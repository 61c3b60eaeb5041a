package proxy

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// keylessLibrary is NoLibrary unless leaders may be hidden from this client.
func (c *conn) keylessLibrary(who *identity) routing.Library {
	if cfg := &c.server.cfg; cfg.KeylessTopics.Empty() || !cfg.KeylessClients.Empty() && !cfg.KeylessClients.Match(who.id) {
		return routing.NoLibrary
	}
	return routing.KeylessLibrary(c.library())
}

// keylessFate picks out the Metadata requests that a keyless producer could have sent.
func (c *conn) keylessFate(r *request) fate {
	library, req := c.keylessLibrary(r.who), kmsg.NewPtrMetadataRequest()
	if library == routing.NoLibrary || !c.decodeRequest(r, req) || len(req.Topics) == 0 {
		return relayed
	}
	// Java's producer always allows it, and its admin client does not.
	if library == routing.Java && !req.AllowAutoTopicCreation {
		return relayed
	}
	return forProducer
}

func mayHideFrom(who *identity, library routing.Library) bool {
	// Java's request timeout is the least that its delivery timeout can be.
	unfit := consumes | producesInHaste
	if library == routing.FranzGo {
		// It would go on writing to a hidden partition's old leader, and never hear of it.
		unfit = consumes | producesBlind
	}
	return who.Mode == routing.Steer && who.Zone != "" && !who.client.does(unfit)
}

// showKeyless hides the leaders outside a producer's zone, when it can bear that.
func (c *conn) showKeyless(who *identity, correlationID int32, resp *kmsg.MetadataResponse, now time.Time) {
	ask := routing.Ask{Library: c.keylessLibrary(who), CorrelationID: correlationID}
	var remote []*kmsg.MetadataResponseTopicPartition
	named := false
	for _, t := range resp.Topics {
		if t.ErrorCode != 0 || t.IsInternal || t.Topic == nil || !c.server.cfg.KeylessTopics.Match(*t.Topic) {
			continue
		}
		named, remote = true, append(remote, c.server.hideable(who, t.Partitions, now)...)
		for _, p := range t.Partitions {
			ask.Leaders += routing.LeaderDigest(*t.Topic, p.Partition, p.Leader, p.LeaderEpoch)
		}
	}
	if !named {
		return
	}
	ask.Worthwhile = len(remote) > 0 && mayHideFrom(who, ask.Library)
	wasHiding := who.client.keyless.Hiding()
	showing := who.client.keyless.Answer(ask, now)
	switch showing {
	case routing.ShowAllAndAsk:
		remote[0].ErrorCode = kerr.ReplicaNotAvailable.Code
	case routing.ShowLocal:
		for _, p := range remote {
			// With an error, Java would never stop asking.
			if p.Leader = routing.NoBrokerID; ask.Library == routing.FranzGo {
				p.ErrorCode = kerr.LeaderNotAvailable.Code
			}
		}
	}
	if hiding := showing == routing.ShowLocal; hiding && !wasHiding {
		c.server.totals.events[EventHideLeaders].Add(1)
	} else if wasHiding && !hiding {
		c.server.totals.events[EventRevealLeaders].Add(1)
	}
}

// hideable gives the partitions led from other zones, if the client's has a healthy leader.
func (s *Server) hideable(who *identity, partitions []kmsg.MetadataResponseTopicPartition, now time.Time) (remote []*kmsg.MetadataResponseTopicPartition) {
	healthy := false
	for i := range partitions {
		p := &partitions[i]
		switch leader, _ := who.Brokers.ByID(p.Leader); {
		case p.ErrorCode != 0 || !leader.Live:
		case leader.Rack != who.Zone:
			remote = append(remote, p)
		case len(p.ISR) >= min(2, len(p.Replicas)) && !s.topology.Suspected(p.Leader, now):
			healthy = true
		}
	}
	if !healthy {
		return nil
	}
	return remote
}

// watchKeylessWrite comes before a write is forwarded.
func (c *conn) watchKeylessWrite(who *identity) {
	if c.fromClient.ProduceTimeout() < routing.LongestKeylessWait {
		c.note(who, producesInHaste)
	}
	who.client.keyless.Wrote(who.Broker.Rack == who.Zone)
}

func (c *conn) relayInitProducer(r *request) {
	r.who.client.keyless.ProducerStarted(time.Now())
	c.forward(r, relayed)
}

// noteUnansweredWrites runs, with c.mu held, when the client's requests have ended.
func (c *conn) noteUnansweredWrites() {
	if i := slices.IndexFunc(c.inFlight.ring, func(p pending) bool { return p.who != nil && p.key == int16(kmsg.Produce) }); i >= 0 {
		c.inFlight.ring[i].who.client.keyless.WriteFailed(time.Now())
	}
}
