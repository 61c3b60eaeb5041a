package diskless

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// rules are how a simulated backend routes.
type rules interface {
	// protocol gives the Kafka release that it speaks, and the API keys that it adds.
	protocol() (*kversion.Versions, []int16)
	// settings are those that it adds to Kafka's.
	settings(*layout, kmsg.DescribeConfigsRequestResource) []kmsg.DescribeConfigsResponseResourceConfig
	describe(visit, *kmsg.MetadataResponseTopicPartition)
	takesWrite(visit) bool
	// readFrom gives the visited broker if it serves the fetch, another to hint at, or refuse.
	readFrom(visit) int32
	// lag is how late the visited broker learns of new records.
	lag(visit) time.Duration
	listsOffsets(visit) bool
}

const refuse = -1

// A visit is a client asking one broker about one partition.
type visit struct {
	*layout
	broker       int32
	source       netip.Addr
	clientID     string
	rack         string
	fetchVersion int16

	*placement
	diskless bool
	// name tells the partition from all others.
	name string
}

// find turns the visit to a partition, unless its topic was not made on this simulator.
func (v *visit) find(topic string, id [16]byte, partition int32) bool {
	if topic == "" {
		topic = v.names[id]
	}
	t := v.topics[topic]
	if t == nil || int(partition) >= len(t.partitions) {
		return false
	}
	v.placement, v.diskless, v.name = t.partitions[partition], t.diskless, fmt.Sprint(topic, "-", partition)
	return true
}

// show describes a partition whose replicas are all in sync.
func show(p *kmsg.MetadataResponseTopicPartition, leader int32, followers ...int32) {
	p.Leader, p.Replicas = leader, append([]int32{leader}, followers...)
	p.ISR = p.Replicas
}

// leaderless lets any broker take any partition, and knows nothing of zones.
type leaderless struct{}

func (leaderless) protocol() (*kversion.Versions, []int16) { return kversion.Stable(), nil }

func (leaderless) settings(*layout, kmsg.DescribeConfigsRequestResource) []kmsg.DescribeConfigsResponseResourceConfig {
	return nil
}

func (leaderless) describe(v visit, p *kmsg.MetadataResponseTopicPartition) { show(p, v.owner) }

func (leaderless) takesWrite(visit) bool { return true }

func (leaderless) readFrom(v visit) int32 { return v.broker }

func (leaderless) lag(visit) time.Duration { return 0 }

func (leaderless) listsOffsets(visit) bool { return true }

// readsAnywhere looks leaderless in all but writes, which only the owner takes.
type readsAnywhere struct{ leaderless }

func (readsAnywhere) takesWrite(v visit) bool { return v.broker == v.owner }
