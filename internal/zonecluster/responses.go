package zonecluster

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *Cluster) edit(x Exchange) {
	switch resp := x.Response.(type) {
	case *kmsg.MetadataResponse:
		c.editMetadata(resp)
	case *kmsg.DescribeTopicPartitionsResponse:
		c.editDescriptions(resp)
	case *kmsg.DescribeClusterResponse:
		resp.Brokers = slices.DeleteFunc(resp.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return !c.brokers[b.NodeID].isRunning() })
		for i, b := range resp.Brokers {
			resp.Brokers[i].Rack = c.wireRack(b.NodeID)
		}
	case *kmsg.ProduceResponse:
		for i, b := range resp.Brokers {
			resp.Brokers[i].Rack = c.wireRack(b.NodeID)
		}
	case *kmsg.FetchResponse:
		for i, b := range resp.Brokers {
			resp.Brokers[i].Rack = c.wireRack(b.NodeID)
		}
		if rack := x.Request.(*kmsg.FetchRequest).Rack; c.cfg.RackSelector && rack != "" && rack != c.Rack(x.Broker) {
			c.selectReplicas(x.Broker, rack, resp)
		}
	case *kmsg.OffsetForLeaderEpochResponse:
		c.endEpochs(resp)
	}
}

func (c *Cluster) wireRack(node int32) *string {
	if rack := c.Rack(node); rack != "" {
		return &rack
	}
	return nil
}

func (c *Cluster) editMetadata(resp *kmsg.MetadataResponse) {
	resp.Brokers = slices.DeleteFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return !c.brokers[b.NodeID].isRunning() })
	for i, b := range resp.Brokers {
		resp.Brokers[i].Rack = c.wireRack(b.NodeID)
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.ErrorCode == 0 {
				c.editPartition(partitionID{*t.Topic, p.Partition}, p)
			}
		}
	}
}

func (c *Cluster) editDescriptions(resp *kmsg.DescribeTopicPartitionsResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			said := kmsg.MetadataResponseTopicPartition{Leader: p.LeaderID, Replicas: p.Replicas}
			if p.ErrorCode == 0 {
				c.editPartition(partitionID{*t.Topic, p.Partition}, &said)
				p.ErrorCode, p.LeaderID, p.Replicas, p.ISR, p.OfflineReplicas = said.ErrorCode, said.Leader, said.Replicas, said.ISR, said.OfflineReplicas
			}
		}
	}
}

func (c *Cluster) editPartition(id partitionID, p *kmsg.MetadataResponseTopicPartition) {
	// A client may have created the topic, or created it again.
	if !slices.Contains(c.placements[id].replicas, p.Leader) {
		c.place(id, p.Replicas)
	}
	placed := c.placements[id]
	c.Fake.SetFollowers(id.topic, id.partition, placed.replicas)
	p.Replicas, p.ISR = slices.Clone(placed.replicas), c.running(placed.inSync)
	for _, node := range p.Replicas {
		if !c.brokers[node].isRunning() {
			p.OfflineReplicas = append(p.OfflineReplicas, node)
		}
	}
	if !c.brokers[p.Leader].isRunning() {
		p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
	}
}

func (c *Cluster) selectReplicas(node int32, rack string, resp *kmsg.FetchResponse) {
	for _, t := range resp.Topics {
		if info := c.Fake.TopicIDInfo(t.TopicID); info != nil {
			t.Topic = info.Topic
		}
		for i := range t.Partitions {
			p := &t.Partitions[i]
			inSync := c.running(c.placements[partitionID{t.Topic, p.Partition}].inSync)
			local := slices.IndexFunc(inSync, func(follower int32) bool { return c.Rack(follower) == rack })
			if p.ErrorCode == 0 && local >= 0 && c.Fake.LeaderFor(t.Topic, p.Partition) == node {
				p.PreferredReadReplica, p.RecordBatches = inSync[local], []byte{}
			}
		}
	}
}

// endEpochs gives the end of an epoch that no write has followed. kfake answers
// -1, which makes clients read the partition again.
func (c *Cluster) endEpochs(resp *kmsg.OffsetForLeaderEpochResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if info := c.Fake.PartitionInfo(t.Topic, p.Partition); info != nil && p.ErrorCode == 0 && p.EndOffset < 0 {
				p.LeaderEpoch, p.EndOffset = info.Epoch-1, info.HighWatermark
			}
		}
	}
}
