package mock

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *Cluster) group(name string) *Group { return &c.Groups[c.groups[name]] }

func (c *Cluster) listGroups(node int32, resp *kmsg.ListGroupsResponse) {
	for i := int(node); i < len(c.Groups); i += len(c.Racks) {
		listed := kmsg.ListGroupsResponseGroup{Group: c.Groups[i].Name, GroupType: cmp.Or(c.Groups[i].Type, "classic"), ProtocolType: "consumer"}
		if listed.GroupType == "share" {
			listed.ProtocolType = "share"
		}
		resp.Groups = append(resp.Groups, listed)
	}
}

func (c *Cluster) describeClassic(req *kmsg.DescribeGroupsRequest, resp *kmsg.DescribeGroupsResponse) {
	for _, name := range req.Groups {
		g := c.group(name)
		described := kmsg.DescribeGroupsResponseGroup{Group: name, ProtocolType: "consumer", Protocol: g.Assignor}
		for _, m := range g.Members {
			subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{g.Topic}, Rack: &m.Rack}
			if m.Old {
				subscription.Version = 1
			}
			assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: g.Topic, Partitions: m.Partitions}}}
			described.Members = append(described.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.ClientID + m.Host, ClientID: m.ClientID, ClientHost: m.Host,
				ProtocolMetadata: subscription.AppendTo(nil), MemberAssignment: assignment.AppendTo(nil),
			})
		}
		resp.Groups = append(resp.Groups, described)
	}
}

func (c *Cluster) describeKIP848(req *kmsg.ConsumerGroupDescribeRequest, resp *kmsg.ConsumerGroupDescribeResponse) {
	for _, name := range req.Groups {
		g := c.group(name)
		described := kmsg.ConsumerGroupDescribeResponseGroup{Group: name, AssignorName: g.Assignor}
		for _, m := range g.Members {
			described.Members = append(described.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
				MemberID: m.ClientID + m.Host, ClientID: m.ClientID, ClientHost: m.Host, RackID: &m.Rack,
				Assignment: kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{Topic: g.Topic, TopicID: c.topicID(g.Topic), Partitions: m.Partitions}}},
			})
		}
		resp.Groups = append(resp.Groups, described)
	}
}

func (c *Cluster) commits(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	if req.Groups == nil {
		for _, t := range c.commitsOf(req.Group) {
			topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{Partition: p.Partition, Offset: p.Offset})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	for _, asked := range req.Groups {
		resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: asked.Group, Topics: c.commitsOf(asked.Group)})
	}
}

func (c *Cluster) commitsOf(name string) []kmsg.OffsetFetchResponseGroupTopic {
	g := c.group(name)
	if g.Commit == nil {
		return nil
	}
	topic, offset := kmsg.OffsetFetchResponseGroupTopic{Topic: g.Topic, TopicID: c.topicID(g.Topic)}, g.Commit(time.Since(c.started))
	for p := range int32(c.topic(g.Topic).Partitions) {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: p, Offset: offset})
	}
	return []kmsg.OffsetFetchResponseGroupTopic{topic}
}
