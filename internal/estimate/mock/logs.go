package mock

import (
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// answer gives nil for a request that the mock does not know.
func (c *Cluster) answer(node int32, req kmsg.Request) kmsg.Response {
	resp := req.ResponseKind()
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		c.metadata(resp)
	case *kmsg.DescribeConfigsResponse:
		c.configs(req.(*kmsg.DescribeConfigsRequest), resp)
	case *kmsg.ListOffsetsResponse:
		c.offsets(node, req.(*kmsg.ListOffsetsRequest), resp)
	case *kmsg.DescribeLogDirsResponse:
		c.sizes(node, req.(*kmsg.DescribeLogDirsRequest), resp)
	case *kmsg.ListGroupsResponse:
		c.listGroups(node, resp)
	case *kmsg.DescribeGroupsResponse:
		c.describeClassic(req.(*kmsg.DescribeGroupsRequest), resp)
	case *kmsg.ConsumerGroupDescribeResponse:
		c.describeKIP848(req.(*kmsg.ConsumerGroupDescribeRequest), resp)
	case *kmsg.OffsetFetchResponse:
		c.commits(req.(*kmsg.OffsetFetchRequest), resp)
	default:
		return nil
	}
	return resp
}

func (c *Cluster) topic(name string) *Topic { return &c.Topics[c.topics[name]] }

func (c *Cluster) topicID(name string) (id [16]byte) {
	binary.BigEndian.PutUint64(id[:], uint64(c.topics[name]+1))
	return id
}

func (c *Cluster) replicas(t *Topic, partition int32) []int32 {
	replicas := make([]int32, t.Replicas)
	for i := range replicas {
		replicas[i] = (partition + int32(i)) % int32(len(c.Racks))
	}
	return replicas
}

func (c *Cluster) leader(t *Topic, partition int32) int32 {
	if t.LeadersMove > 0 && time.Since(c.started) >= t.LeadersMove {
		partition++
	}
	return partition % int32(len(c.Racks))
}

func (c *Cluster) metadata(resp *kmsg.MetadataResponse) {
	for node, address := range c.addresses {
		host, portText, _ := net.SplitHostPort(address)
		port, _ := strconv.Atoi(portText)
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(node), Host: host, Port: int32(port), Rack: &c.Racks[node]})
	}
	for _, t := range c.Topics {
		listed := kmsg.MetadataResponseTopic{Topic: &t.Name, TopicID: c.topicID(t.Name), IsInternal: t.Internal}
		for p := range int32(t.Partitions) {
			replicas := c.replicas(&t, p)
			listed.Partitions = append(listed.Partitions, kmsg.MetadataResponseTopicPartition{Partition: p, Leader: c.leader(&t, p), Replicas: replicas, ISR: replicas})
		}
		resp.Topics = append(resp.Topics, listed)
	}
}

func (c *Cluster) configs(req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	for _, asked := range req.Resources {
		resource := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		if asked.ResourceType == kmsg.ConfigResourceTypeBroker {
			resource.Configs = []kmsg.DescribeConfigsResponseResourceConfig{{Name: "replica.selector.class", Value: &c.Selector}}
		}
		resp.Resources = append(resp.Resources, resource)
	}
}

func (c *Cluster) offsets(node int32, req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse) {
	for _, asked := range req.Topics {
		t, listed := c.topic(asked.Topic), kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
		log := t.Log(time.Since(c.started))
		byTimestamp := map[int64]int64{-1: log.End, -2: log.Start, -4: log.LocalStart}
		for _, p := range asked.Partitions {
			answer := kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: byTimestamp[p.Timestamp]}
			if c.leader(t, p.Partition) != node {
				answer.ErrorCode = kerr.NotLeaderForPartition.Code
			}
			listed.Partitions = append(listed.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, listed)
	}
}

func (c *Cluster) sizes(node int32, req *kmsg.DescribeLogDirsRequest, resp *kmsg.DescribeLogDirsResponse) {
	asked := req.Topics
	if asked == nil {
		for _, t := range c.Topics {
			all := kmsg.DescribeLogDirsRequestTopic{Topic: t.Name}
			for p := range int32(t.Partitions) {
				all.Partitions = append(all.Partitions, p)
			}
			asked = append(asked, all)
		}
	}
	var dir kmsg.DescribeLogDirsResponseDir
	for _, one := range asked {
		t, described := c.topic(one.Topic), kmsg.DescribeLogDirsResponseDirTopic{Topic: one.Topic}
		// Replicas roll and delete their segments apart, so their sizes differ.
		size := t.Log(time.Since(c.started)).Size + int64(node)<<20
		for _, p := range one.Partitions {
			if slices.Contains(c.replicas(t, p), node) {
				described.Partitions = append(described.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: p, Size: size})
			}
		}
		dir.Topics = append(dir.Topics, described)
	}
	resp.Dirs = append(resp.Dirs, dir)
}
