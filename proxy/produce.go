package proxy

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// produceEndpointsVersion is the first whose response can name brokers' addresses.
// As with Fetch, kmsg has the tag one version before Kafka.
const produceEndpointsVersion = 9

func (c *conn) relayProduce(r *request) error {
	blind := c.fromClient.ProduceAcks(r.Version) == 0
	habits := produces
	if blind {
		habits |= producesBlind
		c.writesBlind.Store(true)
	}
	c.note(r.who, habits)
	c.listBrokersIfWanted()
	if !c.server.cfg.KeylessTopics.Empty() {
		c.watchKeylessWrite(r.who)
	}
	if !blind {
		if c.stray.due.Load() {
			c.checkStray(c.fromClient.ProduceFirstPartition(r.Version))
		}
		c.forward(r, relayed)
		return nil
	}
	// acks=0 has no response, and must be delivered even while draining.
	c.mu.Lock()
	c.ledger.toBroker[KindProduce] += uint64(r.size)
	c.mu.Unlock()
	if c.sasl.moving {
		return c.keepWrite(r)
	}
	c.fromClient.PassEdited(r.tag())
	return nil
}

// produceID gives the client.id field for writes, or nil to keep the client's.
// AutoMQ drops a write with acks=0 that is not tagged as its Metadata was, and that
// Metadata may come from other rules, another mode or another replica. The
// broker's own rack is right whichever it was, so it is used in every mode.
func (w *identity) produceID(backend *routing.Backend) []byte {
	if !backend.Tags(kmsg.Produce.Int16()) || backend.Reserved.Match(w.id) {
		return nil
	}
	if id := backend.Dialect.Write(w.id, w.Broker.Rack); w.Broker.Rack != "" && len(id) <= math.MaxInt16 {
		return wire.AppendString(nil, id, false)
	}
	if w.tags != nil {
		return w.tags.encoded
	}
	return nil
}

func (c *conn) relayProduceResponse(p *pending) error {
	from, cfg := c.broker.stream, &c.server.cfg
	watched := cfg.Backend.Leaderless || !cfg.KeylessTopics.Empty()
	sampled := cfg.Backend.Leaderless && c.samplesWrite()
	if !sampled && (p.version < produceEndpointsVersion && !watched || from.ProduceResponseClean(p.version)) {
		from.PassRest()
		return nil
	}
	return rewrite(c, p, func(resp *kmsg.ProduceResponse) {
		c.noteWrites(p.who, resp, time.Now())
		if cfg.Backend.ShowsOtherLeaders() {
			dropLeaderHints(resp)
		}
		for i := range resp.Brokers {
			b := &resp.Brokers[i]
			c.advertise(p.who, b.NodeID, &b.Host, &b.Port)
		}
	})
}

func (c *conn) noteWrites(who *identity, resp *kmsg.ProduceResponse, now time.Time) {
	for _, t := range resp.Topics {
		key := routing.TopicKey{Name: t.Topic, ID: t.TopicID}
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 && c.server.cfg.Backend.Leaderless {
				c.server.leaderless.Stored(key, p.Partition, who.serving)
			}
			if kerr.IsRetriable(kerr.ErrorForCode(p.ErrorCode)) {
				who.client.keyless.WriteFailed(now)
			}
			if p.ErrorCode != kerr.NotLeaderForPartition.Code {
				continue
			}
			if topic, ended := c.server.leaderless.Refused(key, now); ended {
				c.server.reportLeaders(topic, who.serving)
			}
		}
	}
}

// dropLeaderHints makes the client ask for Metadata. A KIP-951 hint names the real
// leader, not the zone's, and AutoMQ's comes with another broker's endpoint.
func dropLeaderHints(resp *kmsg.ProduceResponse) {
	resp.Brokers = nil
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].CurrentLeader = kmsg.NewProduceResponseTopicPartitionCurrentLeader()
		}
	}
}
