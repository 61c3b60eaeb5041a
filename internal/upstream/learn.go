package upstream

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// MetadataWithRacks is the oldest Metadata with racks, and suits any broker that has consumer groups.
const MetadataWithRacks = 1

// Learn takes in a Metadata response from the broker at address. It gives
// that broker's node id, and whether its word counts.
func Learn(view *topology.View, address string, resp *kmsg.MetadataResponse, now time.Time) (int32, bool) {
	listed := make([]topology.Broker, len(resp.Brokers))
	for i, b := range resp.Brokers {
		listed[i] = topology.Broker{ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: codec.Text(b.Rack)}
		if resp.Version < MetadataWithRacks {
			known, _ := view.Topology().Brokers().ByID(b.NodeID)
			listed[i].Rack = known.Rack
		}
	}
	from, _ := view.Topology().Brokers().ByAddress(address)
	if i := slices.IndexFunc(listed, func(b topology.Broker) bool { return b.Address() == address }); i >= 0 {
		from = listed[i]
	}
	believed := view.LearnBrokers(from.ID, listed, now)
	if believed {
		LearnTopics(view, from.ID, resp.Topics, now)
	}
	return from.ID, believed
}

// LearnTopics takes in what broker from said of the topics that are watched.
func LearnTopics(view *topology.View, from int32, topics []kmsg.MetadataResponseTopic, now time.Time) {
	for i := range topics {
		// A denied topic is not a deleted one, and a deleted one fails its fetches.
		if t := &topics[i]; t.ErrorCode == 0 && t.Topic != nil && view.Watches(*t.Topic, t.TopicID) {
			view.LearnTopic(from, topicInfo(t), now)
		}
	}
}

func topicInfo(t *kmsg.MetadataResponseTopic) topology.TopicInfo {
	partitions := slices.Repeat([]topology.Partition{{Leader: topology.NoBrokerID, Epoch: -1}}, len(t.Partitions))
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(partitions) {
			partitions[p.Partition] = topology.Partition{
				Leader: p.Leader, Epoch: p.LeaderEpoch, Replicas: slices.Clone(p.Replicas), ISR: slices.Clone(p.ISR),
			}
		}
	}
	return topology.TopicInfo{Name: *t.Topic, ID: t.TopicID, Partitions: partitions}
}
