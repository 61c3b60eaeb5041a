package proxy_test

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// logSessions are the fetch sessions of a logged cluster, by id.
type logSessions map[int32]*logSession

type logSession struct {
	id, epoch int32
	topic     kmsg.FetchRequestTopic
	// told holds the high watermark that was last sent for each partition.
	told map[int32]int64
}

// expand gives the whole request that req stands for, and its session if it has one.
func (all logSessions) expand(req *kmsg.FetchRequest) (whole *kmsg.FetchRequest, session *logSession, errorCode int16) {
	if all == nil || req.SessionEpoch < 0 {
		return req, nil, 0
	}
	if req.SessionEpoch == 0 {
		session = &logSession{id: int32(len(all)) + 1, topic: req.Topics[0], told: map[int32]int64{}}
		all[session.id], session.topic.Partitions = session, nil
	} else if session = all[req.SessionID]; session == nil || session.epoch != req.SessionEpoch {
		return req, nil, kerr.InvalidFetchSessionEpoch.Code
	}
	session.epoch++
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			session.remove(p.Partition)
			session.topic.Partitions = append(session.topic.Partitions, p)
		}
	}
	for _, topic := range req.ForgottenTopics {
		for _, index := range topic.Partitions {
			session.remove(index)
			delete(session.told, index)
		}
	}
	whole = new(*req)
	whole.Topics = []kmsg.FetchRequestTopic{session.topic}
	return whole, session, 0
}

func (s *logSession) remove(index int32) {
	s.topic.Partitions = slices.DeleteFunc(s.topic.Partitions, func(p kmsg.FetchRequestTopicPartition) bool { return p.Partition == index })
}

// thin leaves out what has not changed. s may be nil.
func (s *logSession) thin(resp *kmsg.FetchResponse) *kmsg.FetchResponse {
	if s == nil {
		return resp
	}
	topic := &resp.Topics[0]
	topic.Partitions = slices.DeleteFunc(topic.Partitions, func(p kmsg.FetchResponseTopicPartition) bool {
		last, told := s.told[p.Partition]
		s.told[p.Partition] = p.HighWatermark
		return told && last == p.HighWatermark && p.ErrorCode == 0 && p.RecordBatches == nil
	})
	if resp.SessionID = s.id; len(topic.Partitions) == 0 {
		resp.Topics = nil
	}
	return resp
}
