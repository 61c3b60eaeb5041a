package session

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// lateFetchResponse covers for a broker that may be behind the one that the client came from.
func lateFetchResponse(s *Session, p *pending) error {
	now := s.shared.Now()
	var topic consumer.LagTopic
	passUnsteered(s, p.Version,
		func(t wire.Topic) {
			s.mu.Lock()
			defer s.mu.Unlock()
			topic = s.reads.lag.Topic(t.Name, t.ID)
		},
		func(p wire.FetchPartition) wire.FetchAnswer {
			s.mu.Lock()
			defer s.mu.Unlock()
			p.Error = s.reads.lag.Judge(topic, p.Index, p.Error, now)
			return p.FetchAnswer
		})
	return nil
}

// awaitLag comes before a Fetch. After a hidden error, it finds out whether that was true, and paces the client.
func awaitLag(s *Session) error {
	s.mu.Lock()
	pause, wanted := s.reads.lag.Plan()
	s.mu.Unlock()
	if len(wanted) == 0 || s.offer.lacksListOffsets.Load() {
		time.Sleep(pause)
		return nil
	}
	keys, err := askNames(s, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return err
	}
	req := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1}
	for name, key := range keys {
		req.Topics = append(req.Topics, offsetsOf(name, wanted[key], atLogStart))
	}
	resp, err := req.RequestWith(s.shared.ctx, patientAsker{s})
	if err != nil {
		return err
	}
	eachOffset(s, resp, func(topic string, index int32, start int64) { s.reads.lag.LearnLogStart(keys[topic], index, start) })
	return nil
}

// askNames asks for the names of topics that are known by their ids, and leaves out any that has none.
func askNames(s *Session, topics []topology.TopicKey) (map[string]topology.TopicKey, error) {
	named := map[string]topology.TopicKey{}
	var unnamed []topology.TopicKey
	for _, key := range topics {
		if key.Name == "" {
			unnamed = append(unnamed, key)
		} else {
			named[key.Name] = key
		}
	}
	if len(unnamed) == 0 {
		return named, nil
	}
	resp, err := s.offer.metadataRequest(unnamed).RequestWith(s.shared.ctx, patientAsker{s})
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		if t.Topic != nil {
			named[*t.Topic] = topology.TopicKey{ID: t.TopicID}
		}
	}
	return named, nil
}
