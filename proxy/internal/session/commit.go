package session

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// OffsetCommit, and the AddPartitionsToTxn with which a transaction begins, are sent again after NOT_COORDINATOR.
// In bypass that frees a client that refused heartbeats have not. Their errors go on each partition.

func relayOffsetCommit(s *Session, r *request) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	if r.who.Mode != routing.Bypass || !s.decodeRequest(r, req) || !claimCommitRefusal(s, r.who, refuseCommitAfter) {
		return s.forward(r)
	}
	resp := &kmsg.OffsetCommitResponse{Version: r.Version}
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.NotCoordinator.Code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return s.reply(r, resp)
}

func relayAddPartitionsToTxn(s *Session, r *request) error {
	req := kmsg.NewPtrAddPartitionsToTxnRequest()
	if r.who.Mode != routing.Bypass || !s.decodeRequest(r, req) || !claimCommitRefusal(s, r.who, 0) {
		return s.forward(r)
	}
	resp := &kmsg.AddPartitionsToTxnResponse{Version: r.Version, ErrorCode: kerr.NotCoordinator.Code}
	for _, t := range req.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: resp.ErrorCode})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return s.reply(r, resp)
}
