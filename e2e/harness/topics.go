package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Spread gives each partition a replica in every zone, with the zones and their brokers taken in turn.
func (c *Cluster) Spread(partitions int) [][]int32 {
	ids, zones := c.options.NodeIDs, min(len(c.options.NodeIDs), len(Zones()))
	assignment := make([][]int32, partitions)
	for p := range assignment {
		for i := range zones {
			zone := (p + i) % zones
			inZone := (len(ids) - zone + zones - 1) / zones
			assignment[p] = append(assignment[p], ids[zone+zones*(p/zones%inZone)])
		}
	}
	return assignment
}

// CreateTopic creates a topic with a new name and one partition per list of replicas, led by the first.
func (c *Cluster) CreateTopic(t testing.TB, assignment ...[]int32) string {
	t.Helper()
	topic := NewName("topic")
	c.CreateNamedTopic(t, topic, nil, assignment...)
	return topic
}

// CreateNamedTopic is CreateTopic with a name and topic settings.
func (c *Cluster) CreateNamedTopic(t testing.TB, topic string, settings Properties, assignment ...[]int32) {
	t.Helper()
	spec := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for p, replicas := range assignment {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: replicas})
	}
	c.createTopic(t, spec, settings)
}

// CreatePlacedTopic creates a topic with a new name, and leaves it to the cluster to place its replicas.
func (c *Cluster) CreatePlacedTopic(t testing.TB, partitions int32, replicas int16, settings Properties) string {
	t.Helper()
	topic := NewName("topic")
	c.createTopic(t, kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: replicas}, settings)
	return topic
}

func (c *Cluster) createTopic(t testing.TB, spec kmsg.CreateTopicsRequestTopic, settings Properties) {
	t.Helper()
	topic := spec.Topic
	for name, value := range settings {
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, spec)
	response, err := request.RequestWith(t.Context(), c.client)
	Must(t, "creating "+topic, err)
	Must(t, "creating "+topic, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	c.AwaitPartitions(t, topic, "leaders are elected", func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader >= 0 })
}

// DeleteTopic waits until no broker knows the topic.
func (c *Cluster) DeleteTopic(t testing.TB, topic string) {
	t.Helper()
	_, err := c.Admin.DeleteTopic(t.Context(), topic)
	Must(t, "deleting "+topic, err)
	c.awaitMetadata(t, topic+" is gone", []kmsg.MetadataRequestTopic{{Topic: &topic}}, func(metadata *kmsg.MetadataResponse) bool {
		return len(metadata.Topics[0].Partitions) == 0
	})
}

// DeleteRecords moves the start of a partition's log, on every replica, to that offset.
func (c *Cluster) DeleteRecords(t testing.TB, topic string, partition int32, before int64) {
	t.Helper()
	deleted, err := c.Admin.DeleteRecords(t.Context(), kadm.Offsets{topic: {partition: {Topic: topic, Partition: partition, At: before}}})
	Must(t, "deleting records of "+topic, errors.Join(err, deleted.Error()))
}

// Reassign gives a partition these replicas, and waits until all are in sync and the first leads.
func (c *Cluster) Reassign(t testing.TB, topic string, partition int32, replicas ...int32) {
	t.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign(topic, partition, replicas)
	Eventually(t, Patience, "reassigning "+topic, func() error {
		response, err := c.Admin.AlterPartitionAssignments(t.Context(), request)
		return errors.Join(err, response.Error())
	})
	c.AwaitPartitions(t, topic, "the reassignment ends", func(p kmsg.MetadataResponseTopicPartition) bool {
		return p.Partition != partition || slices.Equal(p.Replicas, replicas) && len(p.ISR) == len(replicas)
	})
	c.elect(t, topic, partition, replicas[0])
}

// MoveLeader makes one of a partition's replicas its leader, once all are in sync.
func (c *Cluster) MoveLeader(t testing.TB, topic string, partition, leader int32) {
	t.Helper()
	others := slices.DeleteFunc(c.Partitions(t, topic)[partition].Replicas, func(id int32) bool { return id == leader })
	c.Reassign(t, topic, partition, append([]int32{leader}, others...)...)
}

// RotateLeaders passes every partition to its next replica.
func (c *Cluster) RotateLeaders(t testing.TB, topic string) {
	t.Helper()
	for _, p := range c.Partitions(t, topic) {
		c.rotateLeader(t, topic, p)
	}
}

func (c *Cluster) rotateLeader(t testing.TB, topic string, p kmsg.MetadataResponseTopicPartition) {
	t.Helper()
	next := (slices.Index(p.Replicas, p.Leader) + 1) % len(p.Replicas)
	c.Reassign(t, topic, p.Partition, slices.Concat(p.Replicas[next:], p.Replicas[:next])...)
}

// ElectPreferredLeaders waits for full ISRs and gives each partition back to its first replica, as after a restart.
func (c *Cluster) ElectPreferredLeaders(t testing.TB, topic string) {
	t.Helper()
	c.AwaitInSync(t, topic)
	for _, p := range c.Partitions(t, topic) {
		c.elect(t, topic, p.Partition, p.Replicas[0])
	}
}

func (c *Cluster) elect(t testing.TB, topic string, partition, preferred int32) {
	t.Helper()
	Eventually(t, Patience, "electing a leader of "+topic, func() error {
		results, err := c.Admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {partition: {}}})
		if refusal := results[topic][partition].Err; !errors.Is(refusal, kerr.ElectionNotNeeded) {
			return errors.Join(err, refusal)
		}
		return err
	})
	c.AwaitPartitions(t, topic, "the leader moves", func(p kmsg.MetadataResponseTopicPartition) bool {
		return p.Partition != partition || p.Leader == preferred
	})
}

// AwaitInSync waits until every replica of the topic is in sync.
func (c *Cluster) AwaitInSync(t testing.TB, topic string) {
	t.Helper()
	c.AwaitPartitions(t, topic, "all replicas are in sync", func(p kmsg.MetadataResponseTopicPartition) bool {
		return len(p.ISR) == len(p.Replicas)
	})
}

// Partitions describes a topic's partitions, in order.
func (c *Cluster) Partitions(t testing.TB, topic string) []kmsg.MetadataResponseTopicPartition {
	t.Helper()
	return c.AwaitPartitions(t, topic, "it exists", func(kmsg.MetadataResponseTopicPartition) bool { return true })
}

// AwaitPartitions waits until every running broker sees the condition hold for all of a topic's partitions.
func (c *Cluster) AwaitPartitions(t testing.TB, topic, what string, holds func(kmsg.MetadataResponseTopicPartition) bool) (partitions []kmsg.MetadataResponseTopicPartition) {
	t.Helper()
	c.awaitMetadata(t, topic+": "+what, []kmsg.MetadataRequestTopic{{Topic: &topic}}, func(metadata *kmsg.MetadataResponse) bool {
		partitions = metadata.Topics[0].Partitions
		return len(partitions) > 0 &&
			!slices.ContainsFunc(partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return !holds(p) })
	})
	slices.SortFunc(partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	return partitions
}

func (c *Cluster) awaitMetadata(t testing.TB, what string, topics []kmsg.MetadataRequestTopic, holds func(*kmsg.MetadataResponse) bool) {
	t.Helper()
	Eventually(t, Patience, what, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		for _, b := range c.Brokers {
			probe := b.probe.Load()
			if probe == nil {
				continue
			}
			metadata, err := (&kmsg.MetadataRequest{Topics: topics}).RequestWith(ctx, probe.SeedBrokers()[0])
			if err != nil {
				return err
			}
			if !holds(metadata) {
				return fmt.Errorf("broker %d lists %d brokers and %+v", b.ID, len(metadata.Brokers), metadata.Topics)
			}
		}
		return nil
	})
}
