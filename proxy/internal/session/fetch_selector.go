package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// askForSelector finds out whether the brokers would have sent a client with the right rack to its zone by themselves,
// in which case steering it saves nothing. It reads from the end of a partition that has a local replica, so no records come.
func askForSelector(s *Session, topic string, index int32, end int64) {
	who, cluster := s.who.Load(), s.shared.topology
	if who.rack != who.Zone || !cluster.ClaimSelectorCheck(s.shared.Now()) {
		return
	}
	req, read := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	read.Partition, read.FetchOffset, read.PartitionMaxBytes = index, end, 1
	req.Version, req.MaxBytes, req.Rack = wire.FetchHintsVersion, 1, who.rack
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{read}}}
	s.inject(req, absorbing(func(_ *identity, resp *kmsg.FetchResponse) {
		if len(resp.Topics) == 1 && len(resp.Topics[0].Partitions) == 1 && resp.Topics[0].Partitions[0].ErrorCode == 0 {
			cluster.NoteRackSelector(resp.Topics[0].Partitions[0].PreferredReadReplica != topology.NoBrokerID)
		}
	}))
}
