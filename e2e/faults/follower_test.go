// Package faults tests that consumers outlive the follower that they were steered to, and their coordinator.
package faults

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFollowerDies(t *testing.T)         { run(t, dies()) }
func TestFollowerShutsDown(t *testing.T)    { run(t, shutsDown()) }
func TestFollowerHangs(t *testing.T)        { run(t, hangs()) }
func TestFollowerLeavesISR(t *testing.T)    { run(t, leavesISR()) }
func TestFollowerIsReassigned(t *testing.T) { run(t, isReassigned()) }

func dies() fault {
	return fault{
		inject: func(t *testing.T, s scene) { s.follower.Kill(t); s.follower.AwaitListed(t, false) },
		repair: func(t *testing.T, s scene) { s.follower.Start(t) },
	}
}

func shutsDown() fault {
	return fault{
		inject: func(t *testing.T, s scene) { s.follower.Stop(t); s.follower.AwaitListed(t, false) },
		repair: func(t *testing.T, s scene) { s.follower.Start(t) },
	}
}

func hangs() fault {
	return fault{
		inject: func(t *testing.T, s scene) { s.follower.Blackhole(t); s.follower.AwaitListed(t, false) },
		repair: func(t *testing.T, s scene) { s.follower.Resume(t) },
	}
}

// leavesISR keeps the follower up. It answers fetches with success, but has nothing new.
func leavesISR() fault {
	return fault{
		inject: func(t *testing.T, s scene) {
			s.follower.CutReplication(true)
			s.AwaitPartitions(t, s.topic, "the follower leaves the ISR", func(p kmsg.MetadataResponseTopicPartition) bool {
				return !slices.Contains(p.ISR, s.follower.ID)
			})
		},
		repair: func(_ *testing.T, s scene) { s.follower.CutReplication(false) },
	}
}

func isReassigned() fault {
	return fault{
		inject: func(t *testing.T, s scene) {
			for p, replicas := range s.replicas {
				s.Reassign(t, s.topic, int32(p), slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return id == s.follower.ID })...)
			}
		},
		repair: func(t *testing.T, s scene) {
			for p, replicas := range s.replicas {
				s.Reassign(t, s.topic, int32(p), replicas...)
			}
		},
	}
}
