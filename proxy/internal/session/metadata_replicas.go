package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/stats"
)

// A backend shows each zone other replicas. A group member with a client.rack rejoins when its
// replicas' racks change, and Java may then leave out of its last commit the partitions whose
// leader changed too. So a tagged client is shown its zone's leaders, and the replicas that it
// would see directly, which no change of zone or mode moves.

// keepDirectReplicas puts a copy of the request, without the proxy's tag, ahead of it.
func keepDirectReplicas(s *Session, who *identity, decoded func() *kmsg.MetadataRequest) topicEdit {
	if who.tags == nil || who.tags.Redundant || who.tags.backend.AnyBroker {
		return nil
	}
	if hasNoRack := who.client.does(produces|fetches) && !who.client.does(namesRack); hasNoRack {
		return nil
	}
	req := decoded()
	if req == nil || req.Topics != nil && len(req.Topics) == 0 && req.Version > 0 {
		return nil
	}
	type partition struct {
		topic string
		index int32
	}
	direct := map[partition]*kmsg.MetadataResponseTopicPartition{}
	s.shared.Counters.Count(stats.Refresh)
	s.injectAs(who.tags.DirectID, req, absorbing(func(_ *identity, resp *kmsg.MetadataResponse) {
		for _, t := range resp.Topics {
			for i, p := range t.Partitions {
				direct[partition{codec.Text(t.Topic), p.Partition}] = &t.Partitions[i]
			}
		}
	}), false)
	return func(_ *identity, resp *kmsg.MetadataResponse) {
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				p := &t.Partitions[i]
				if d := direct[partition{codec.Text(t.Topic), p.Partition}]; d != nil {
					p.Replicas, p.ISR, p.OfflineReplicas = d.Replicas, d.ISR, d.OfflineReplicas
				}
			}
		}
	}
}
