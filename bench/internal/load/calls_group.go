package load

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/bench/internal/mock"
)

const (
	group, member = "bench-group", "bench-member"

	heartbeatVersion, commitVersion, joinVersion = 4, 9, 9
)

func heartbeatCall() *call {
	return newCall(&kmsg.HeartbeatRequest{Version: heartbeatVersion, Group: group, MemberID: member},
		func(resp *kmsg.HeartbeatResponse) error { return kerr.ErrorForCode(resp.ErrorCode) })
}

func commitCall(partitions int32) *call {
	topic := kmsg.OffsetCommitRequestTopic{Topic: mock.TopicName(0)}
	for index := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: 1})
	}
	req := &kmsg.OffsetCommitRequest{Version: commitVersion, Group: group, MemberID: member, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
	return newCall(req, func(resp *kmsg.OffsetCommitResponse) error {
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != int(partitions) {
			return fmt.Errorf("not about the %d partitions committed", partitions)
		}
		return nil
	})
}

// joinCall subscribes to every topic, and is made the group's leader.
func (c *Client) joinCall() *call {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3}
	for i := range c.cfg.Cluster.Topics {
		subscription.Topics = append(subscription.Topics, mock.TopicName(i))
	}
	req := &kmsg.JoinGroupRequest{
		Version: joinVersion, Group: group, MemberID: member, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	return newCall(req, func(resp *kmsg.JoinGroupResponse) error {
		for _, m := range resp.Members {
			var got kmsg.ConsumerMemberMetadata
			if err := got.ReadFrom(m.ProtocolMetadata); err != nil || len(got.Topics) != len(subscription.Topics) {
				return fmt.Errorf("a member has %d topics, not %d", len(got.Topics), len(subscription.Topics))
			}
		}
		if len(resp.Members) != mock.GroupMembers {
			return fmt.Errorf("%d members, not %d", len(resp.Members), mock.GroupMembers)
		}
		return nil
	})
}
