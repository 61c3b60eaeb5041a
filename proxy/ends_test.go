package proxy_test

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// lagging makes every broker give a watermark of 5 and a log end of 8, and refuse an epoch from the future.
func lagging(c *call) bool {
	switch req := c.req.(type) {
	case *kmsg.ListOffsetsRequest:
		c.reply(&kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{
			Topic: req.Topics[0].Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 8}},
		}}})
	case *kmsg.FetchRequest:
		resp := fetched(req.Version, []byte("records"))
		p := &resp.Topics[0].Partitions[0]
		if p.HighWatermark, p.LastStableOffset = 5, 5; req.Topics[0].Partitions[0].CurrentLeaderEpoch == math.MaxInt32 {
			p.ErrorCode, p.HighWatermark, p.LastStableOffset, p.RecordBatches = kerr.UnknownLeaderEpoch.Code, -1, -1, nil
		}
		c.reply(resp)
	default:
		return false
	}
	return true
}

func TestFreshReplicaShowsNoFalseEndAtAFollower(t *testing.T) {
	t.Parallel()
	for _, version := range []int16{11, 16} {
		brokers, f := setup(t, inZone("az2"))
		brokers.on(lagging)
		c := f.consumer(1)
		for range 3 {
			got := c.fetch(fetch(version))
			equal(t, "watermarks", [2]int64{got.HighWatermark, got.LastStableOffset}, [2]int64{8, 8})
		}
		asked := brokers.seen(kmsg.ListOffsets)
		equal(t, "questions", len(asked), 1)
		equal(t, "replica id", asked[0].req.(*kmsg.ListOffsetsRequest).ReplicaID, -2)
		leader := f.consumer(0)
		equal(t, "the end that comes with a hint", leader.fetch(fetch(version)).HighWatermark, 8)
		equal(t, "the leader's watermark", leader.fetch(fetch(version)).HighWatermark, 5)
		equal(t, "an unproven library's", f.broker(1).fetch(fetch(version)).HighWatermark, 5)
	}
}

func TestHintIsRenewedWithNoRecords(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az2"))
	brokers.on(lagging)
	c, req := f.consumer(0), fetch(16)
	equal(t, "first hint", c.fetch(req).PreferredReadReplica, 1)
	req.Topics[0].Partitions[0].FetchOffset = 7
	got := c.fetch(req)
	equal(t, "error", got.ErrorCode, 0)
	equal(t, "second hint", got.PreferredReadReplica, 1)
	equal(t, "records", len(got.RecordBatches), 0)
	equal(t, "watermark", got.HighWatermark, 8)
}
