package core

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// ledOutsideZoneA assigns four partitions for which ZoneA's broker is a follower.
func ledOutsideZoneA() [][]int32 { return [][]int32{{2, 1, 3}, {3, 1, 2}, {2, 3, 1}, {3, 2, 1}} }

type brokenCase struct {
	name    string
	err     *kerr.Error
	feed    harness.FeedOptions
	members int // of one group, with one client.id and one address
}

func (s site) testBrokenFollower(t *testing.T) {
	all := []int32{0, 1, 2, 3}
	for _, test := range []brokenCase{
		{"steady", kerr.NotLeaderForPartition, harness.FeedOptions{Partitions: all, BatchSize: 4, Interval: 400 * time.Millisecond}, 1},
		{"one busy partition", kerr.KafkaStorageError, harness.FeedOptions{Partitions: []int32{0}}, 1},
		{"sparse", kerr.ReplicaNotAvailable, harness.FeedOptions{Partitions: []int32{0, 1}, BatchSize: 1, Interval: 2 * time.Second}, 1},
		{"shared client.id", kerr.KafkaStorageError, harness.FeedOptions{Partitions: all, BatchSize: 4, Interval: 400 * time.Millisecond}, 2},
	} {
		s.eachLibrary(t, "broken follower/"+test.name, func(t *testing.T, driver harness.Consumer) { s.progresses(t, driver, test) })
	}
}

func (s site) progresses(t *testing.T, driver harness.Consumer, test brokenCase) {
	// Long enough for the proxy to try the follower several times.
	const period, stall = 15 * time.Second, 20 * time.Second

	// By default a consumer as quiet as these would be left on its leaders, and never meet the fault.
	client := harness.NewClient(s.StartProxy(t, "--steer-above", "0").Bootstrap(), harness.ZoneA, s.CreateTopic(t, ledOutsideZoneA()...))
	if test.members > 1 {
		client.Group = harness.NewName("group")
	}
	fault := s.In(harness.ZoneA).FailFetches(harness.FetchFault{ClientID: client.ID, Error: test.err})
	feed := s.FeedWith(t, client.Topic, test.feed)
	var readers []*harness.Reader
	for range test.members {
		readers = append(readers, harness.Consume(t, driver, client))
	}
	for _, reader := range readers {
		reader.AwaitProgress(t, 1)
	}

	var longest time.Duration
	for end := time.Now().Add(period); time.Now().Before(end); {
		feed.AwaitProgress(t, 1)
		start := time.Now()
		feed.AwaitDelivery(t, stall, readers...)
		longest = max(longest, time.Since(start))
	}
	fault.RequireHit(t)
	feed.Stop(t)
	feed.Verify(t, readers...)
	t.Logf("%d errors from the follower; the longest wait for a record was %s", fault.Hits(), longest.Round(100*time.Millisecond))
}
