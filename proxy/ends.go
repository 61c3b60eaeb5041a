package proxy

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// listOffsetsVersion is the oldest that Kafka 4 serves.
	listOffsetsVersion = 1
	// anyReplica as the replica id lets a follower answer ListOffsets, with its log end.
	anyReplica = -2
	// These timestamps stand for the ends of a log.
	atLogEnd, atLogStart = -1, -2
)

// offsetsOf asks about a topic's partitions at a timestamp.
func offsetsOf(name string, indexes []int32, timestamp int64) kmsg.ListOffsetsRequestTopic {
	topic := kmsg.ListOffsetsRequestTopic{Topic: name}
	for _, index := range indexes {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	return topic
}

// askEnds slips a ListOffsets in ahead of the client's Fetch, for the partitions
// whose watermarks could otherwise show a false end.
func (c *conn) askEnds(awaitRefresh bool) error {
	if c.lacksListOffsets.Load() {
		return nil
	}
	if awaitRefresh {
		if _, err := c.settle(); err != nil {
			return err
		}
	}
	c.mu.Lock()
	wanted := c.consumer.EndsToAsk()
	c.mu.Unlock()
	req := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: anyReplica}
	for name, indexes := range wanted {
		req.Topics = append(req.Topics, offsetsOf(name, indexes, atLogEnd))
	}
	if len(req.Topics) > 0 {
		c.inject(req, learned)
	}
	return nil
}

func (c *conn) absorbEnds(p *pending) error {
	resp, _, err := decode[*kmsg.ListOffsetsResponse](c, p)
	if err != nil {
		return err
	}
	c.broker.stream.Drop()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range resp.Topics {
		for _, end := range t.Partitions {
			if end.ErrorCode == 0 {
				c.consumer.LearnEnd(t.Topic, end.Partition, end.Offset)
			}
		}
	}
	return nil
}
