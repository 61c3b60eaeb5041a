package clients

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const backlogRecords = 48_000

// testBacklog starts each library far behind, and counts from its first byte.
func (s site) testBacklog(t *testing.T) {
	topic := s.newTopic(t)
	feed := s.FeedWith(t, topic, harness.FeedOptions{
		Partitions: evenly().Partitions, Limit: backlogRecords, BatchSize: 300, Interval: 10 * time.Millisecond,
	})
	feed.Wait(t)
	for _, lib := range libraries() {
		t.Run(lib.String(), func(t *testing.T) {
			proxied := s.catchUp(t, lib, feed, s.member(s.proxy.Bootstrap(), topic), "through the proxy")
			direct := s.catchUp(t, lib, feed, s.member(s.Bootstrap(), topic), "directly")
			proxied.RequireLocal(t, zone)
			proxied.RequireNoMoreThan(t, direct)
		})
	}
}

func (s site) catchUp(t *testing.T, lib library, feed *harness.Feed, client harness.Client, route string) harness.ByZone {
	reader := harness.Consume(t, lib, client)
	defer reader.Stop()
	reader.AwaitProgress(t, 1)
	start := time.Now()
	feed.AwaitDelivery(t, harness.Patience, reader)
	reads := s.Meter(client.ID).Reads()
	t.Logf("%s: %.1f MB, %.1f%% local, in %.1f s", route, float64(reads.Total())/1e6, 100*reads.Share(zone), time.Since(start).Seconds())
	feed.Verify(t, reader)
	return reads
}
