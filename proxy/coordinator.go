package proxy

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// relayToCoordinator relays the requests of group members and transactions.
func (c *conn) relayToCoordinator(r *request) error {
	c.mu.Lock()
	c.drain.coordinates = true
	c.mu.Unlock()
	switch kmsg.Key(r.Key) {
	case kmsg.JoinGroup:
		c.awaitStep(nextStepWithin)
		c.relayJoinGroup(r)
	case kmsg.SyncGroup:
		c.forward(r, relayed)
		c.awaitStep(0)
	case kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat:
		return c.relayHeartbeat(r)
	case kmsg.OffsetCommit, kmsg.AddPartitionsToTxn:
		return c.relayCommit(r)
	}
	return nil
}

func (c *conn) relayHeartbeat(r *request) error {
	c.note(r.who, consumes)
	c.runErrand()
	// What joins or leaves a group is never refused.
	var refusal kmsg.Response
	var code *int16
	switch kmsg.Key(r.Key) {
	case kmsg.Heartbeat:
		resp := &kmsg.HeartbeatResponse{}
		refusal, code = resp, &resp.ErrorCode
	case kmsg.ConsumerGroupHeartbeat:
		if req := kmsg.NewPtrConsumerGroupHeartbeatRequest(); c.decodeRequest(r, req) {
			c.fillHeartbeatRack(r, req)
			if resp := (&kmsg.ConsumerGroupHeartbeatResponse{}); req.MemberEpoch > 0 {
				refusal, code = resp, &resp.ErrorCode
			}
		}
	case kmsg.ShareGroupHeartbeat:
		if req, resp := kmsg.NewPtrShareGroupHeartbeatRequest(), (&kmsg.ShareGroupHeartbeatResponse{}); c.decodeRequest(r, req) && req.MemberEpoch > 0 {
			refusal, code = resp, &resp.ErrorCode
		}
	}
	if refusal != nil {
		if err := c.heartbeatRefusal(r.who); err != nil {
			*code = err.Code
			refusal.SetVersion(r.Version)
			return c.reply(r, refusal)
		}
	}
	c.forward(r, relayed)
	return nil
}

// relayCommit relays an OffsetCommit, or the AddPartitionsToTxn with which a transaction begins.
func (c *conn) relayCommit(r *request) error {
	if r.who.Mode == routing.Bypass {
		if req := kmsg.RequestForKey(r.Key); c.decodeRequest(r, req) && c.refusesCommit(r) {
			return c.reply(r, notCoordinator(req))
		}
	}
	c.forward(r, relayed)
	return nil
}

func notCoordinator(req kmsg.Request) kmsg.Response {
	code, refusal := kerr.NotCoordinator.Code, req.ResponseKind()
	switch resp := refusal.(type) {
	case *kmsg.OffsetCommitResponse:
		for _, t := range req.(*kmsg.OffsetCommitRequest).Topics {
			topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	case *kmsg.AddPartitionsToTxnResponse:
		resp.ErrorCode = code
		for _, t := range req.(*kmsg.AddPartitionsToTxnRequest).Topics {
			topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: code})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return refusal
}
