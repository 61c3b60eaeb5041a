package session

import "github.com/twmb/franz-go/pkg/kmsg"

// ListOffsets is served only by a leader, unless it comes with the replica id of a debugging tool.
// A client's, like its OffsetFetch, is the sign that a read may begin.

const (
	// listOffsetsVersion is the oldest that Kafka 4 serves.
	listOffsetsVersion = 1
	// anyReplica as the replica id lets a follower answer, with its log end.
	anyReplica = -2
	// These timestamps stand for the ends of a log.
	atLogEnd, atLogStart = -1, -2
)

func relayOffsetLookup(s *Session, r *request) error {
	r.who.Activity.LookedUpOffsets(s.shared.Now())
	return s.forward(r)
}

// offsetsOf asks about a topic's partitions at a timestamp.
func offsetsOf(name string, indexes []int32, timestamp int64) kmsg.ListOffsetsRequestTopic {
	topic := kmsg.ListOffsetsRequestTopic{Topic: name}
	for _, index := range indexes {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	return topic
}

// eachOffset calls learn, with s.mu held, for each partition that has no error.
func eachOffset(s *Session, resp *kmsg.ListOffsetsResponse, learn func(topic string, index int32, offset int64)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				learn(t.Topic, p.Partition, p.Offset)
			}
		}
	}
}

// askEnds goes ahead of the client's Fetch, for the partitions whose watermarks could otherwise show a false end.
func askEnds(s *Session, awaitRefresh bool) error {
	if s.offer.lacksListOffsets.Load() {
		return nil
	}
	if awaitRefresh {
		if err := s.conn.AwaitResponses(); err != nil {
			return err
		}
	}
	c := s.reads.consumer
	s.mu.Lock()
	wanted := c.EndsToAsk()
	s.mu.Unlock()
	req := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: anyReplica}
	for name, indexes := range wanted {
		req.Topics = append(req.Topics, offsetsOf(name, indexes, atLogEnd))
	}
	if len(req.Topics) > 0 {
		s.inject(req, absorbing(func(_ *identity, resp *kmsg.ListOffsetsResponse) { eachOffset(s, resp, c.LearnEnd) }))
	}
	return nil
}
