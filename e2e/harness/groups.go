package harness

import (
	"fmt"
	"testing"
	"unicode/utf16"
)

const offsetsTopic = "__consumer_offsets"

// NewGroupOn returns a new group name whose offsets are kept in that partition of the offsets topic.
func (c *Cluster) NewGroupOn(partition int32) string {
	for {
		if group := NewName("group"); c.offsetsPartition(group) == partition {
			return group
		}
	}
}

// offsetsPartition is the one whose leader coordinates a group. Kafka picks it by Java's hash of the name.
func (c *Cluster) offsetsPartition(group string) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	return max(0, hash, -hash) % c.options.OffsetsPartitions
}

// MoveCoordinator passes a group to the next broker, along with every group that shares its offsets partition.
func (c *Cluster) MoveCoordinator(t testing.TB, group string) {
	t.Helper()
	coordinator := func() int32 { return c.Admin.FindGroupCoordinators(t.Context(), group)[group].NodeID }
	before := coordinator()
	c.rotateLeader(t, offsetsTopic, c.Partitions(t, offsetsTopic)[c.offsetsPartition(group)])
	if coordinator() == before {
		t.Fatalf("broker %d still coordinates %s", before, group)
	}
}

// AwaitCoordinators creates the offsets topic, which the first groups would otherwise wait for, each in its own way.
func (c *Cluster) AwaitCoordinators(t testing.TB) {
	t.Helper()
	for partition := range c.options.OffsetsPartitions {
		Eventually(t, Patience, fmt.Sprintf("offsets partition %d has a coordinator", partition), func() error {
			_, err := c.Admin.FetchOffsets(t.Context(), c.NewGroupOn(partition))
			return err
		})
	}
	c.AwaitInSync(t, offsetsTopic)
}
