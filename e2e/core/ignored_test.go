package core

import (
	"bytes"
	"fmt"
	"math/bits"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// Throughput is full if hints are few, and every other response carries just the records that it carries without the proxy.
func (s site) testHintsIgnored(t *testing.T) {
	for _, version := range fetchVersions() {
		s.parallel(t, fmt.Sprintf("hints ignored/v%d/java", version), func(t *testing.T) {
			s.ignoreHints(t, version, kgo.SoftwareNameAndVersion("apache-kafka-java", "4.4.0"))
		})
		s.parallel(t, fmt.Sprintf("hints ignored/v%d/franz-go", version), func(t *testing.T) { s.ignoreHints(t, version) })
	}
}

func (s site) ignoreHints(t *testing.T, version int16, options ...kgo.Opt) {
	const records, leader, follower = 100, 2, 1
	topic := s.CreateTopic(t, []int32{leader, follower, 3})
	s.FeedWith(t, topic, harness.FeedOptions{Limit: records, Interval: 20 * time.Millisecond}).Wait(t)
	direct := newFetcher(t, harness.NewClient(s.Bootstrap(), harness.ZoneA, topic), version)
	proxied := newFetcher(t, s.client(t, harness.ZoneA, topic), version, options...)

	hints, began := 0, time.Now()
	harness.Eventually(t, harness.Patience/4, "a hint is sent", func() error {
		for offset := range int64(records) {
			want, got := direct.fetch(t, leader, offset), proxied.fetch(t, leader, offset)
			if got.PreferredReadReplica == follower {
				if hints++; got.ErrorCode != 0 || len(got.RecordBatches) > 0 {
					t.Fatalf("offset %d: a hint came with error %d and %d bytes of records", offset, got.ErrorCode, len(got.RecordBatches))
				}
				got = proxied.fetch(t, leader, offset)
			}
			if len(want.RecordBatches) == 0 || got.ErrorCode != 0 || !bytes.Equal(got.RecordBatches, want.RecordBatches) {
				t.Fatalf("offset %d: error %d and %d bytes of records, want the %d that come directly",
					offset, got.ErrorCode, len(got.RecordBatches), len(want.RecordBatches))
			}
		}
		if hints == 0 {
			return fmt.Errorf("none in %d responses", records)
		}
		return nil
	})
	// The hold after each is a second at first, and doubles.
	if most := bits.Len(uint(time.Since(began)/time.Second + 1)); hints > most {
		t.Errorf("%d hints were ignored in %s, want at most %d", hints, time.Since(began), most)
	}
}
