package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// checkSelector finds out whether the brokers would have sent a client with the right rack to its zone by themselves,
// in which case steering it saves nothing. This broker leads all of the partitions, and each has a local replica.
func checkSelector(s *Session, partitions map[string][]int32) {
	if who := s.who.Load(); who.rack != who.Zone || !s.shared.topology.ClaimSelectorCheck(s.shared.Now()) {
		return
	}
	for topic, indexes := range partitions {
		end := int64(-1)
		injectEnds(s, &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1}, map[string][]int32{topic: indexes[:1]},
			func(_ string, _ int32, offset int64) { end = offset })
		if s.conn.AwaitResponses() == nil && end >= 0 {
			fetchByRack(s, topic, indexes[0], end)
		}
		return
	}
}

// fetchByRack reads from the end of a partition, so no records come.
func fetchByRack(s *Session, topic string, index int32, end int64) {
	req, read := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	read.Partition, read.FetchOffset, read.PartitionMaxBytes = index, end, 1
	req.Version, req.MaxBytes, req.Rack = wire.FetchHintsVersion, 1, s.who.Load().rack
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{read}}}
	s.inject(req, absorbing(func(_ *identity, resp *kmsg.FetchResponse) {
		if len(resp.Topics) == 1 && len(resp.Topics[0].Partitions) == 1 && resp.Topics[0].Partitions[0].ErrorCode == 0 {
			s.shared.topology.NoteRackSelector(resp.Topics[0].Partitions[0].PreferredReadReplica != topology.NoBrokerID)
		}
	}))
}
