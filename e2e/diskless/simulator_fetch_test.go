package diskless

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetch takes out the records that this broker would not serve, and holds back the rest until it would have them.
func (s *simulator) fetch(at visit, req *kmsg.FetchRequest) finisher {
	at.rack, at.fetchVersion = req.Rack, req.Version
	pastTheEnd := map[*placement]bool{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			if at.find(t.Topic, t.TopicID, p.Partition) && time.Since(at.reached(p.FetchOffset)) < s.rules.lag(at) {
				pastTheEnd[at.placement] = true
			}
		}
	}
	return func(resp kmsg.Response) (hold time.Duration) {
		for _, t := range resp.(*kmsg.FetchResponse).Topics {
			for i := range t.Partitions {
				p := &t.Partitions[i]
				if !at.find(t.Topic, t.TopicID, p.Partition) || p.ErrorCode != 0 {
					continue
				}
				at.sawEnd(p.HighWatermark)
				switch reader := s.rules.readFrom(at); {
				case reader == refuse:
					failPartition(p, kerr.NotLeaderForPartition)
				case reader != at.broker:
					p.RecordBatches, p.PreferredReadReplica = []byte{}, reader
				case pastTheEnd[at.placement]:
					failPartition(p, kerr.OffsetOutOfRange)
				default:
					hold = max(hold, time.Until(at.reached(p.HighWatermark).Add(s.rules.lag(at))))
				}
			}
		}
		return hold
	}
}

func failPartition(p *kmsg.FetchResponseTopicPartition, err *kerr.Error) {
	p.ErrorCode, p.RecordBatches = err.Code, []byte{}
	p.HighWatermark, p.LastStableOffset, p.LogStartOffset = -1, -1, -1
}
