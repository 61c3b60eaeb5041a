package session

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/producer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Produce with acks=0 has no response, so a broker that refuses it loses it in silence. From v10
// a response can name a partition's leader and its address (KIP-951).

// produceEndpointsVersion is one early: as with Fetch, kmsg has the tag before Kafka.
const produceEndpointsVersion = 9

func checkProduce(s *Session, _ *request) error {
	if s.shared.Layout.ByName && s.atBootstrap() {
		return ending.Failf(ending.WrongBroker, "a write came under the server name %q, which names no broker: with sni-routing, clients must send the name they were given", clip(s.origin.ServerName))
	}
	return nil
}

func relayProduce(s *Session, r *request) error {
	from, habits := s.conn.FromClient(), produces
	blind := wire.ProduceAcks(from, r.Version) == 0
	if blind {
		habits |= producesBlind
	}
	if producer.KeylessLibrary(s.library()) != producer.NoLibrary {
		habits |= mayKeepWritesLocal
	}
	s.shows(r.who, habits)
	listBrokersIfWanted(s)
	if !s.shared.KeylessTopics.Empty() {
		watchKeylessWrite(s, r.who)
	}
	if !blind {
		if s.stray.due.Load() {
			checkStray(s, wire.ProduceFirstPartition(from, r.Version))
		}
		return s.forward(r)
	}
	// It joins no queue, and must be delivered even while draining.
	if s.login.moving {
		s.ledger.Sent(stats.Produce, r.Size)
		return keepWrite(s, r)
	}
	provokeAnswer(s)
	wire.ApplyEdits(from, r.tag())
	s.passRest(r)
	return nil
}

// relayInitProducerID relays the request with which an idempotent producer begins.
func relayInitProducerID(s *Session, r *request) error {
	r.who.client.keyless.ProducerStarted(s.shared.Now())
	return s.forward(r)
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

func produceResponse(s *Session, p *pending) error {
	sh, who := s.shared, p.Note.who
	watched := sh.Backend.Leaderless || !sh.KeylessTopics.Empty()
	sampled := sh.Backend.Leaderless && claimWriteSample(s)
	if !sampled && (p.Version < produceEndpointsVersion && !watched || wire.ProduceResponseClean(s.conn.FromBroker(), p.Version)) {
		return passResponse(s, p)
	}
	return rewrite(s, p, func(resp *kmsg.ProduceResponse) {
		sh.learnFromWrites(who, resp)
		if sh.Backend.ShowsOtherLeaders() {
			dropLeaderHints(resp)
		}
		for i := range resp.Brokers {
			b := &resp.Brokers[i]
			s.advertise(who, b.NodeID, &b.Host, &b.Port)
		}
	})
}

func (sh *Shared) learnFromWrites(who *identity, resp *kmsg.ProduceResponse) {
	now := sh.Now()
	for _, t := range resp.Topics {
		key := topology.TopicKey{Name: t.Topic, ID: t.TopicID}
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 && sh.Backend.Leaderless {
				sh.leaderless.Stored(key, p.Partition, who.serving)
			}
			if kerr.IsRetriable(kerr.ErrorForCode(p.ErrorCode)) {
				who.client.keyless.WriteFailed(now)
			}
			if p.ErrorCode != kerr.NotLeaderForPartition.Code {
				continue
			}
			if topic, ended := sh.leaderless.Refused(key, now); ended {
				sh.reportLeaders(topic, who.serving)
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
