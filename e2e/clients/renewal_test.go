package clients

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// testRenewals lets each library's lease on a slow follower run out several times. A library that then asks
// the leader without cancelling its fetch from the follower is sent the same records by both.
func (s site) testRenewals(t *testing.T) {
	topic := s.CreateTopic(t, s.Spread(6)...)
	feed := s.FeedWith(t, topic, harness.FeedOptions{Partitions: []int32{0, 1, 2, 3, 4, 5}, Interval: 3600 * time.Millisecond})
	s.In(zone).DelayFetches(t, time.Second)
	// By default consumers as quiet as these would be left on their leaders.
	proxy := s.StartProxy(t, "--steer-above", "0")
	for _, lib := range libraries() {
		lib.inParallel(t, func(t *testing.T, lib library) {
			client := s.member(proxy.Bootstrap(), topic)
			client.MetadataMaxAge = 7 * time.Second
			reader := harness.Consume(t, lib, client)
			reader.AwaitProgress(t, 1)
			time.Sleep(40 * time.Second)
			feed.Verify(t, reader)
		})
	}
}
