package session

import "github.com/twmb/franz-go/pkg/kmsg"

// DescribeTopicPartitions names leaders and no addresses, so it is read only where the proxy picks leaders.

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
