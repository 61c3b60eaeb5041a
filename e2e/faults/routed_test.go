package faults

import (
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// routedRecoveryLimit runs from the moment that the follower falls silent or the cluster knows.
const routedRecoveryLimit = 3 * time.Second

// fallsSilent leaves consumers unanswered while replication goes on, so the cluster never knows.
func fallsSilent() fault {
	return fault{
		inject: func(t *testing.T, s scene) { s.follower.DelayFetches(t, 10*time.Second) },
		repair: func(t *testing.T, s scene) { s.follower.DelayFetches(t, 0) },
	}
}

// lags keeps the follower in the ISR.
func lags() fault {
	return fault{
		inject: func(t *testing.T, s scene) { s.follower.DelayReplication(t, 750*time.Millisecond) },
		repair: func(t *testing.T, s scene) { s.follower.DelayReplication(t, 0) },
	}
}

func TestRoutedWithOneBrokerInTheZone(t *testing.T) {
	testRouted(t, newScene(t, startCluster(t), []int32{2, 1, 3}, []int32{2, 1, 3}))
}

func TestRoutedWithTwoBrokersInTheZone(t *testing.T) {
	testRouted(t, newScene(t, startCluster(t, 1, 2, 3, 4), []int32{2, 1, 3}, []int32{2, 4, 3}))
}

// testRouted takes the same consumers through every fault.
func testRouted(t *testing.T, s scene) {
	// A commit that waits for the follower holds up KafkaJS and kafka-python with or without a proxy.
	for partition := range int32(3) {
		s.Reassign(t, offsetsTopic, partition, 2, 3)
	}
	drivers := append(routed(), harness.Java{Version: "2.1.1"}, harness.Kcat{SystemLibrary: true}, harness.Sarama{Version: sarama.V2_1_0_0},
		strictReader{leader: 2, partitions: len(s.replicas)})
	var subjects []*subject
	for _, driver := range drivers {
		subjects = append(subjects, s.consume(t, driver, s.StartProxy(t).Bootstrap(), ""))
	}
	for _, f := range []struct {
		name string
		fault
	}{
		{"falls silent", fallsSilent()}, {"lags", lags()}, {"leaves the ISR", leavesISR()},
		{"is reassigned", isReassigned()}, {"hangs", hangs()}, {"dies", dies()},
	} {
		for _, c := range subjects {
			c.meter.AwaitLocalReads(t, harness.ZoneA, harness.Patience)
		}
		t.Run(f.name, func(t *testing.T) {
			f.inject(t, s)
			for i, gap := range s.longestGaps(subjects, 2*routedRecoveryLimit) {
				if t.Logf("%s: at most %s with no record", drivers[i], describe(gap)); gap > routedRecoveryLimit {
					t.Errorf("%s: want at most %s", drivers[i], routedRecoveryLimit)
				}
			}
		})
		f.repair(t, s)
		s.AwaitInSync(t, s.topic)
	}
	for _, c := range subjects {
		c.meter.AwaitLocalReads(t, harness.ZoneA, harness.Patience)
		s.feed.Verify(t, c.Reader)
	}
}

// longestGaps gives, for each subject, the longest time from now in which some partition gave it nothing.
func (s scene) longestGaps(subjects []*subject, window time.Duration) []time.Duration {
	gaps, seen, last, start := make([]time.Duration, len(subjects)), make([]int, len(subjects)), make([][]time.Time, len(subjects)), time.Now()
	for i, c := range subjects {
		seen[i], last[i] = len(c.Records()), slices.Repeat([]time.Time{start}, len(s.replicas))
	}
	for ; time.Since(start) < window; time.Sleep(50 * time.Millisecond) {
		for i, c := range subjects {
			gaps[i] = max(gaps[i], time.Since(slices.MinFunc(last[i], time.Time.Compare)))
			for _, record := range c.Records()[seen[i]:] {
				last[i][record.Partition] = time.Now()
				seen[i]++
			}
		}
	}
	return gaps
}
