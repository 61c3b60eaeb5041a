package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
)

// DescribeTopicPartitions names leaders and no addresses, so it is read only where the proxy picks leaders.
// Unlike Metadata, it can be asked about one partition. Kafka has it from 3.8, without ZooKeeper.

func relayDescribeTopicPartitions(s *Session, r *request) error {
	if !claimLeaderless(s.shared, r.who) {
		return s.forward(r)
	}
	return relayHeld(s, r, func(resp *kmsg.DescribeTopicPartitionsResponse) error {
		var topics ledTopics
		for _, t := range resp.Topics {
			for i, p := range t.Partitions {
				topics.add(t.Topic, t.TopicID, p.ErrorCode, ledPartition{p.Partition, &t.Partitions[i].LeaderID, p.LeaderEpoch})
			}
		}
		return showLocalLeaders(s, r.who, topics)
	})
}

// probe asks about the plan's partitions, and has the plan refresh every topic if any has changed.
func probe(s *Session, plan *consumer.FetchPlan) error {
	changed := false
	for _, p := range plan.Probes {
		s.shared.Counters.Count(stats.Refresh)
		s.inject(&kmsg.DescribeTopicPartitionsRequest{
			Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: p.Topic}}, ResponsePartitionLimit: 1,
			Cursor: &kmsg.DescribeTopicPartitionsRequestCursor{Topic: p.Topic, Partition: p.Index},
		}, absorbing(func(_ *identity, resp *kmsg.DescribeTopicPartitionsResponse) {
			changed = changed || !confirms(resp, p)
		}))
	}
	if err := s.conn.AwaitResponses(); err != nil || !changed {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads.consumer.Refresher().RefreshAll(plan, s.shared.Now())
	return nil
}

func confirms(resp *kmsg.DescribeTopicPartitionsResponse, p consumer.Probe) bool {
	for _, t := range resp.Topics {
		for _, said := range t.Partitions {
			if said.Partition == p.Index && said.ErrorCode == 0 {
				return p.Confirms(said.LeaderID, said.ISR)
			}
		}
	}
	return false
}
