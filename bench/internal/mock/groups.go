package mock

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupMembers counts the members that a group's leader is told of.
const GroupMembers = 10

// join makes every member the leader, of a group whose members all subscribe as it does.
func join(req *kmsg.JoinGroupRequest) kmsg.Response {
	protocol := req.Protocols[0]
	resp := &kmsg.JoinGroupResponse{Version: req.Version, ProtocolType: &req.ProtocolType, Protocol: &protocol.Name, LeaderID: req.MemberID, MemberID: req.MemberID}
	for i := range GroupMembers {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{MemberID: fmt.Sprint(req.MemberID, i), ProtocolMetadata: protocol.Metadata})
	}
	return resp
}

func commit(req *kmsg.OffsetCommitRequest) kmsg.Response {
	resp := &kmsg.OffsetCommitResponse{Version: req.Version}
	for _, asked := range req.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
