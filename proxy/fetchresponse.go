package proxy

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// noTopicsBytes is the most that follows the head of a Fetch response with no topics and no tags.
const noTopicsBytes = 4

func (c *conn) relayFetchResponse(p *pending) error {
	from := c.broker.stream
	switch {
	case p.fate == steered && c.who.Load().Broker.ID != routing.NoBrokerID:
		return c.steerFetchResponse(p)
	case p.fate == maybeLate:
		c.coverLag(p)
	case p.version >= wire.FetchEndpointsVersion:
		from.FetchResponseHead(p.version)
		from.FetchResponseRest(p.version, func(wire.Topic) {}, func(p wire.FetchPartition) wire.FetchAnswer { return p.FetchAnswer })
	default:
		from.PassRest()
	}
	return nil
}

func (c *conn) steerFetchResponse(p *pending) error {
	from, now := c.broker.stream, time.Now()
	if from.FetchResponseHead(p.version) {
		p.who.Activity.Throttled(now)
		if from.Left() <= noTopicsBytes {
			return rewrite(c, p, func(resp *kmsg.FetchResponse) { c.returnThrottled(resp, now) })
		}
	}
	var topic *routing.FetchedTopic
	from.FetchResponseRest(p.version,
		func(t wire.Topic) { topic = c.fetchedTopic(t, now) },
		func(p wire.FetchPartition) wire.FetchAnswer { return c.steer(topic, p, now) })
	return nil
}

// returnThrottled puts returns in a throttled response, which names no partition. Otherwise
// the client would sit out the throttle here, while its leaders could be serving it.
func (c *conn) returnThrottled(resp *kmsg.FetchResponse, now time.Time) {
	if resp.ErrorCode != 0 {
		return
	}
	c.mu.Lock()
	wanted := c.consumer.ToAnswerThrottled(now)
	c.mu.Unlock()
	for key, indexes := range wanted {
		fetched, topic := c.fetchedTopic(wire.Topic{Name: []byte(key.Name), ID: key.ID}, now), kmsg.FetchResponseTopic{Topic: key.Name, TopicID: key.ID}
		for _, index := range indexes {
			p := kmsg.NewFetchResponseTopicPartition()
			answer := c.steer(fetched, wire.FetchPartition{
				Index: index, FetchAnswer: wire.FetchAnswer{Preferred: routing.NoBrokerID, HighWatermark: -1, LastStable: -1},
			}, now)
			p.Partition, p.ErrorCode, p.PreferredReadReplica, p.RecordBatches = index, answer.Error, answer.Preferred, []byte{}
			p.HighWatermark, p.LastStableOffset = answer.HighWatermark, answer.LastStable
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func (c *conn) fetchedTopic(t wire.Topic, now time.Time) *routing.FetchedTopic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.consumer.Topic(t.Name, t.ID, now)
}

func (c *conn) steer(topic *routing.FetchedTopic, p wire.FetchPartition, now time.Time) wire.FetchAnswer {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := c.consumer.Steer(topic, routing.Fetched{
		Index: p.Index, RecordBytes: p.RecordBytes,
		Answer:     routing.Answer{Error: p.Error, Preferred: p.Preferred},
		Watermarks: routing.Watermarks{High: p.HighWatermark, Stable: p.LastStable},
	}, now)
	c.ledger.fetched(v.Reason, v.Saved, p.RecordBytes)
	c.watch.records += uint32(min(p.RecordBytes, 1))
	switch v.Move {
	case routing.Hint:
		c.server.totals.events[EventHint].Add(1)
	case routing.Return:
		c.server.totals.events[EventReturn].Add(1)
	case routing.Reconnect:
		c.drainLocked(CloseStandInEnded)
	}
	return wire.FetchAnswer{Error: v.Error, Preferred: v.Preferred, HighWatermark: v.High, LastStable: v.Stable}
}
