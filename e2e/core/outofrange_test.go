package core

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func (s site) testOutOfRange(t *testing.T) {
	s.eachLibrary(t, "out of range/from a follower", s.followerNeverResets)
	s.eachLibrary(t, "out of range/from the leader", s.leaderResets)
	for _, version := range fetchVersions() {
		s.parallel(t, fmt.Sprintf("out of range/on the wire/v%d", version), func(t *testing.T) {
			const leader, follower, noHint, pastTheEnd = 2, 1, -1, 1000
			f := newFetcher(t, s.client(t, harness.ZoneA, s.CreateTopic(t, []int32{leader, follower, 3})), version)
			// A proxy that is unsure who leads may give one empty success while it finds out.
			fetch := func(broker int32) (code int16, hint int32) {
				got := f.fetch(t, broker, pastTheEnd)
				if got.ErrorCode == 0 && got.PreferredReadReplica == noHint {
					got = f.fetch(t, broker, pastTheEnd)
				}
				return got.ErrorCode, got.PreferredReadReplica
			}
			if code, hint := fetch(follower); code != 0 || hint != leader {
				t.Errorf("the follower answered error %d and hint %d, want a success that names the leader", code, hint)
			}
			if code, _ := fetch(leader); code != kerr.OffsetOutOfRange.Code {
				t.Errorf("the leader answered error %d, want OFFSET_OUT_OF_RANGE", code)
			}
		})
	}
}

// A reset would go to the earliest offset, and show as records delivered twice.
func (s site) followerNeverResets(t *testing.T, driver harness.Consumer) {
	client := s.client(t, harness.ZoneA, s.CreateTopic(t, ledOutsideZoneA()...))
	feed := s.Feed(t, client.Topic)
	reader := harness.Consume(t, driver, client)
	meter := s.Meter(client.ID)
	meter.AwaitLocalReads(t, harness.ZoneA, harness.Patience)

	fault := s.In(harness.ZoneA).FailFetches(harness.FetchFault{ClientID: client.ID, Error: kerr.OffsetOutOfRange})
	// Progress alone could come from what the client had already fetched.
	harness.Eventually(t, harness.Patience, "the follower fails a fetch", func() error {
		if fault.Hits() == 0 {
			return errors.New("it has not")
		}
		return nil
	})
	reader.AwaitProgress(t, 100)
	fault.Lift()
	meter.RequireLocalReads(t, harness.ZoneA, 2*time.Second)
	feed.Stop(t)
	feed.Verify(t, reader)
}

// The group's offset lies past the log's end, so it reads nothing unless the error arrives.
func (s site) leaderResets(t *testing.T, driver harness.Consumer) {
	client := s.client(t, harness.ZoneA, s.CreateTopic(t, ledOutsideZoneA()[0]))
	client.Group = harness.NewName("group")
	feed := s.FeedWith(t, client.Topic, harness.FeedOptions{Limit: 12})
	feed.Wait(t)
	s.commit(t, client.Group, client.Topic, 1000)
	feed.Verify(t, harness.Consume(t, driver, client))
}
