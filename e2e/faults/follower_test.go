// Package faults tests that consumers outlive the follower that they were steered to, and their coordinator.
package faults

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFollowerDies(t *testing.T) {
	run(t, fault{
		inject: func(t *testing.T, s scene) { s.follower.Kill(t); s.follower.AwaitListed(t, false) },
		repair: func(t *testing.T, s scene) { s.follower.Start(t) },
	})
}

func TestFollowerShutsDown(t *testing.T) {
	run(t, fault{
		inject: func(t *testing.T, s scene) { s.follower.Stop(t); s.follower.AwaitListed(t, false) },
		repair: func(t *testing.T, s scene) { s.follower.Start(t) },
	})
}

func TestFollowerHangs(t *testing.T) {
	run(t, fault{
		inject: func(t *testing.T, s scene) { s.follower.Blackhole(t); s.follower.AwaitListed(t, false) },
		repair: func(t *testing.T, s scene) { s.follower.Resume(t) },
	})
}

// The follower stays up and answers fetches with success, but has nothing new.
func TestFollowerLeavesISR(t *testing.T) {
	run(t, fault{
		inject: func(t *testing.T, s scene) {
			s.follower.CutReplication(true)
			s.AwaitPartitions(t, s.topic, "the follower leaves the ISR", func(p kmsg.MetadataResponseTopicPartition) bool {
				return !slices.Contains(p.ISR, s.follower.ID)
			})
		},
		repair: func(_ *testing.T, s scene) { s.follower.CutReplication(false) },
	})
}

func TestFollowerIsReassigned(t *testing.T) {
	run(t, fault{
		inject: func(t *testing.T, s scene) { s.Reassign(t, s.topic, 0, 2, 3); s.Reassign(t, s.topic, 1, 3, 2) },
		repair: func(t *testing.T, s scene) { s.Reassign(t, s.topic, 0, 2, 3, 1); s.Reassign(t, s.topic, 1, 3, 2, 1) },
	})
}
