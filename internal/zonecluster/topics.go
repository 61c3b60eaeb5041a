package zonecluster

import (
	"fmt"
	"slices"
	"strconv"
)

// retainedBytes bounds each partition that Trim is applied to.
const retainedBytes = 4 << 20

type partitionID struct {
	topic     string
	partition int32
}

// placement is kept here because kfake derives replicas from the current leader.
type placement struct{ replicas, inSync []int32 }

// CreateTopic creates a topic. With n brokers, partition p is led by node p mod n
// and followed by the nodes after it.
func (c *Cluster) CreateTopic(topic string, partitions int32, replicas int) error {
	nodes := int32(len(c.brokers))
	if replicas < 1 || replicas > int(nodes) {
		return fmt.Errorf("topic %s: %d brokers cannot hold %d replicas", topic, nodes, replicas)
	}
	assignment := make([][]int32, partitions)
	for p := range partitions {
		for i := range int32(replicas) {
			assignment[p] = append(assignment[p], (p+i)%nodes)
		}
	}
	return c.CreateTopicOn(topic, assignment)
}

// CreateTopicOn creates a topic with these replicas of each partition, the leader first.
func (c *Cluster) CreateTopicOn(topic string, assignment [][]int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	configs := map[string]string{
		"retention.bytes": strconv.Itoa(retainedBytes),
		"segment.bytes":   strconv.Itoa(retainedBytes / 4),
	}
	if err := c.Fake.CreateTopic(topic, int32(len(assignment)), configs); err != nil {
		return fmt.Errorf("topic %s: %w", topic, err)
	}
	for p, holders := range assignment {
		c.place(partitionID{topic, int32(p)}, holders)
		if err := c.Fake.MoveTopicPartition(topic, int32(p), holders[0]); err != nil {
			return fmt.Errorf("topic %s: %w", topic, err)
		}
	}
	return nil
}

func (c *Cluster) place(id partitionID, replicas []int32) {
	c.placements[id] = placement{replicas: replicas, inSync: replicas}
	c.Fake.SetFollowers(id.topic, id.partition, replicas)
}

// MoveLeader elects one of a partition's replicas, in a new epoch.
func (c *Cluster) MoveLeader(topic string, partition, node int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.placements[partitionID{topic, partition}].replicas, node) {
		return fmt.Errorf("node %d is not a replica of %s-%d", node, topic, partition)
	}
	return c.Fake.MoveTopicPartition(topic, partition, node)
}

// SetInSync sets the in-sync replicas that Metadata reports. As in Kafka, the
// other replicas go on serving fetches, and the leader epoch stays.
func (c *Cluster) SetInSync(topic string, partition int32, nodes ...int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := partitionID{topic, partition}
	c.placements[id] = placement{replicas: c.placements[id].replicas, inSync: slices.Clone(nodes)}
}

// Trim drops all but the newest few megabytes of each partition that
// CreateTopic made, so that a long run fits in memory.
func (c *Cluster) Trim() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.Fake.ApplyRetention()
	}
}
