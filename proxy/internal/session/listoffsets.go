package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
)

// ListOffsets is served only by a leader, unless it comes with the replica id of a debugging tool.
// A client's, like its OffsetFetch, is the sign that a read may begin.

const (
	// listOffsetsVersion is the oldest with an isolation level.
	listOffsetsVersion = 2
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

// injectEnds asks where partitions end, ahead of the client's Fetch. It reports false if there is nothing to ask.
func injectEnds(s *Session, req *kmsg.ListOffsetsRequest, wanted map[string][]int32, learn func(topic string, index int32, end int64)) bool {
	for name, indexes := range wanted {
		req.Topics = append(req.Topics, offsetsOf(name, indexes, atLogEnd))
	}
	if len(wanted) == 0 || s.offer.lacksListOffsets.Load() {
		return false
	}
	s.inject(req, absorbing(func(_ *identity, resp *kmsg.ListOffsetsResponse) { eachOffset(s, resp, learn) }))
	return true
}

// askEnds is for the partitions whose watermarks could otherwise show a false end.
func askEnds(s *Session, fetch *wire.FetchRequest) {
	c := s.reads.consumer
	s.mu.Lock()
	wanted, leadsAll := c.Ends().EndsToAsk()
	s.mu.Unlock()
	req := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: anyReplica}
	if leadsAll {
		req = askingLeader(fetch)
	}
	if injectEnds(s, req, wanted, c.Ends().LearnEnd) && leadsAll {
		checkSelector(s, wanted)
	}
}

// askingLeader starts a request for the ends up to which a fetch reads.
func askingLeader(fetch *wire.FetchRequest) *kmsg.ListOffsetsRequest {
	req := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1}
	if fetch.Committed {
		req.IsolationLevel = 1
	}
	return req
}

// survey waits for the leader's ends, and then withholds the partitions that are to be hinted.
func survey(s *Session, fetch *wire.FetchRequest, plan *consumer.FetchPlan) error {
	c, now := s.reads.consumer, s.shared.Now()
	s.mu.Lock()
	ends := c.Ends().ToSurvey(now)
	s.mu.Unlock()
	if injectEnds(s, askingLeader(fetch), ends.Partitions, func(topic string, index int32, end int64) { ends.Learn(topic, index, end, s.shared.Now()) }) {
		if err := s.conn.AwaitResponses(); err != nil {
			return err
		}
		checkSelector(s, ends.Partitions)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ends.Amend(plan, s.shared.Now())
	var topic *consumer.FetchedTopic
	wire.FetchRequestRest(s.conn.FromClient(), fetch,
		func(t wire.Topic) { topic = c.Topic(t.Name, t.ID, now) },
		func(index int32, _ int64) bool { return ends.Withholds(topic, index, now) },
		func(int32) {})
	return nil
}

// askNothing asks about no partition, which is the least that a broker can be asked under a login.
func askNothing(s *Session) {
	if s.offer.lacksListOffsets.Load() {
		refresh(s, nil)
		return
	}
	s.inject(&kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1}, absorbing(func(*identity, *kmsg.ListOffsetsResponse) {}))
}
