package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// If the brokers would have sent a client with the right rack to its zone by themselves, steering it saves nothing.

func selectorCheckDue(s *Session) bool {
	who := s.who.Load()
	return who.rack != "" && who.rack == who.Zone && s.shared.topology.SelectorCheckDue(s.shared.Now())
}

// checkSelector is for a read that begins. This broker leads all of the partitions, and each has a local replica.
func checkSelector(s *Session, partitions map[string][]int32) {
	for topic, indexes := range partitions {
		if selectorCheckDue(s) {
			trySelector(s, consumer.SelectorTrial{Topic: topic, Index: indexes[0], Rack: s.who.Load().rack})
		}
		return
	}
}

// checkSelectorInMidRead is for a read that began on empty partitions, or long ago.
func checkSelectorInMidRead(s *Session) {
	if !selectorCheckDue(s) {
		return
	}
	s.mu.Lock()
	trial, found := s.reads.consumer.Refresher().SelectorTrial(s.shared.Now())
	s.mu.Unlock()
	if found {
		trySelector(s, trial)
	}
}

func trySelector(s *Session, trial consumer.SelectorTrial) {
	var end int64
	injectEnds(s, &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1}, map[string][]int32{trial.Topic: {trial.Index}},
		func(_ string, _ int32, offset int64) { end = offset })
	// No selector names a follower that has never fetched, and only a committed record shows that it has.
	if s.conn.AwaitResponses() == nil && end > 0 && s.shared.topology.ClaimSelectorCheck(s.shared.Now()) {
		fetchByRack(s, trial, end)
	}
}

// fetchByRack reads from the end of a partition, so no records come.
func fetchByRack(s *Session, trial consumer.SelectorTrial, end int64) {
	req, read := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	read.Partition, read.FetchOffset, read.PartitionMaxBytes = trial.Index, end, 1
	req.Version, req.MaxBytes, req.Rack = wire.FetchHintsVersion, 1, trial.Rack
	req.Topics = []kmsg.FetchRequestTopic{{Topic: trial.Topic, Partitions: []kmsg.FetchRequestTopicPartition{read}}}
	s.inject(req, absorbing(func(_ *identity, resp *kmsg.FetchResponse) {
		if len(resp.Topics) == 1 && len(resp.Topics[0].Partitions) == 1 && resp.Topics[0].Partitions[0].ErrorCode == 0 {
			s.shared.topology.NoteRackSelector(resp.Topics[0].Partitions[0].PreferredReadReplica != topology.NoBrokerID)
		}
	}))
}
