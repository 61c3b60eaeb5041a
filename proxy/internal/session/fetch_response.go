package session

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// A Fetch response streams, so only fields of fixed width can change. Brokers' addresses follow
// the records, and are blanked. Unless all of it has come, the lock is taken for each partition, since walking may wait.

// noTopicsBytes is the most that follows the head of a response with no topics and no tags.
const noTopicsBytes = 4

func plainFetchResponse(s *Session, p *pending) error {
	if p.Version < wire.FetchEndpointsVersion && (p.Version < wire.MinFetchVersion || !s.shared.CountBy[stats.Topic]) {
		return passResponse(s, p)
	}
	passUnsteered(s, p.Version, func(wire.Topic) {}, func(p wire.FetchPartition) wire.FetchAnswer { return p.FetchAnswer })
	return nil
}

// passUnsteered passes a response whose partitions judge may change, and counts their records by topic if that is wanted.
func passUnsteered(s *Session, version int16, topic func(wire.Topic), judge func(wire.FetchPartition) wire.FetchAnswer) {
	from, counted := s.conn.FromBroker(), s.shared.CountBy[stats.Topic]
	wire.FetchResponseHead(from, version)
	wire.FetchResponseRest(from, version,
		func(t wire.Topic) {
			if topic(t); counted {
				s.mu.Lock()
				defer s.mu.Unlock()
				readsTopic(s, &s.ledger, t)
			}
		},
		func(p wire.FetchPartition) wire.FetchAnswer {
			if counted {
				s.ledger.Read(p.RecordBytes)
			}
			return judge(p)
		})
}

func steeredFetchResponse(s *Session, p *pending) error {
	if s.who.Load().Broker.ID == topology.NoBrokerID {
		return plainFetchResponse(s, p)
	}
	from, now := s.conn.FromBroker(), s.shared.Now()
	if wire.FetchResponseHead(from, p.Version).ThrottleMillis > 0 {
		p.Note.who.Activity.Throttled(now)
		if from.Left() <= noTopicsBytes {
			return rewrite(s, p, func(resp *kmsg.FetchResponse) { returnThrottled(s, resp, now) })
		}
	}
	var topic *consumer.FetchedTopic
	if !from.Arrived() {
		wire.FetchResponseRest(from, p.Version,
			func(t wire.Topic) { topic = trackTopic(s, &s.ledger, t, now) },
			func(p wire.FetchPartition) wire.FetchAnswer { return steerPartition(s, topic, p, now) })
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wire.FetchResponseRest(from, p.Version,
		func(t wire.Topic) { topic = trackLocked(s, &s.ledger, t, now) },
		func(p wire.FetchPartition) wire.FetchAnswer { return steerLocked(s, topic, &p, now) })
	return nil
}

// returnThrottled puts returns in a throttled response, which names no partition. Otherwise
// the client would sit out the throttle here, while its leaders could be serving it.
func returnThrottled(s *Session, resp *kmsg.FetchResponse, now time.Time) {
	if resp.ErrorCode != 0 {
		return
	}
	s.mu.Lock()
	wanted := s.reads.consumer.ToAnswerThrottled(now)
	s.mu.Unlock()
	for key, indexes := range wanted {
		fetched, topic := trackTopic(s, &s.ledger, wire.Topic{Name: []byte(key.Name), ID: key.ID}, now), kmsg.FetchResponseTopic{Topic: key.Name, TopicID: key.ID}
		for _, index := range indexes {
			p := kmsg.NewFetchResponseTopicPartition()
			answer := steerPartition(s, fetched, wire.FetchPartition{
				Index: index, FetchAnswer: wire.FetchAnswer{Preferred: topology.NoBrokerID, HighWatermark: -1, LastStable: -1},
			}, now)
			p.Partition, p.ErrorCode, p.PreferredReadReplica, p.RecordBatches = index, answer.Error, answer.Preferred, []byte{}
			p.HighWatermark, p.LastStableOffset = answer.HighWatermark, answer.LastStable
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func trackTopic(s *Session, ledger *stats.Ledger, t wire.Topic, now time.Time) *consumer.FetchedTopic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return trackLocked(s, ledger, t, now)
}

func trackLocked(s *Session, ledger *stats.Ledger, t wire.Topic, now time.Time) *consumer.FetchedTopic {
	readsTopic(s, ledger, t)
	return s.reads.consumer.Topic(t.Name, t.ID, now)
}

func steerPartition(s *Session, topic *consumer.FetchedTopic, p wire.FetchPartition, now time.Time) wire.FetchAnswer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return steerLocked(s, topic, &p, now)
}

func steerLocked(s *Session, topic *consumer.FetchedTopic, p *wire.FetchPartition, now time.Time) wire.FetchAnswer {
	v := s.reads.consumer.Steer(topic, fetched(*p), now)
	s.ledger.Fetched(v.Reason, v.Saved, p.RecordBytes)
	s.reads.deliveries += uint32(min(p.RecordBytes, 1))
	switch v.Move {
	case consumer.Hint:
		s.shared.Counters.Count(stats.Hint)
	case consumer.Return:
		s.shared.Counters.Count(stats.Return)
	case consumer.Reconnect:
		s.drainLocked(ending.StandInEnded)
	}
	return answerOf(v)
}

func fetched(p wire.FetchPartition) consumer.Fetched {
	return consumer.Fetched{
		Index: p.Index, LogStart: p.LogStart, RecordBytes: p.RecordBytes,
		Answer:     consumer.Answer{Error: p.Error, Preferred: p.Preferred},
		Watermarks: consumer.Watermarks{High: p.HighWatermark, Stable: p.LastStable},
	}
}

func answerOf(v consumer.Verdict) wire.FetchAnswer {
	return wire.FetchAnswer{Error: v.Error, Preferred: v.Preferred, HighWatermark: v.High, LastStable: v.Stable}
}
