package session

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// A broker must have these Metadata versions if it serves a Fetch that names topics in that way.
const metadataByName, metadataByID = 8, 12

// metadataRequest asks about topics without creating any. With none, it asks only for brokers.
func (o *offer) metadataRequest(topics []topology.TopicKey) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: upstream.MetadataWithRacks, Topics: make([]kmsg.MetadataRequestTopic, len(topics))}
	for i, key := range topics {
		if req.Topics[i].TopicID = key.ID; key.Name == "" {
			req.Version = metadataByID
		} else {
			req.Topics[i].Topic, req.Version = &key.Name, max(req.Version, metadataByName)
		}
	}
	if offered := o.metadataVersion.Load(); offered > 0 {
		req.Version = int16(offered)
	}
	return req
}

// askMetadata slips a request in ahead of the client's, and gives the answer to then, once it has been learned from.
func askMetadata(s *Session, topics []topology.TopicKey, then func(*identity, *kmsg.MetadataResponse)) {
	s.shared.Counters.Count(stats.Refresh)
	s.inject(s.offer.metadataRequest(topics), absorbing(func(asker *identity, resp *kmsg.MetadataResponse) {
		then(learnMetadata(s, asker, resp).who, resp)
	}))
}

// refresh has the Fetch behind it judged by what it teaches.
func refresh(s *Session, topics []topology.TopicKey) {
	askMetadata(s, topics, func(*identity, *kmsg.MetadataResponse) { refreshed(s) })
}

func refreshed(s *Session) {
	s.identity()
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.reads.consumer; c != nil {
		c.Refresher().Refreshed()
	}
}

// wantBrokers has the brokers listed if that was last done longer ago than every.
func (sh *Shared) wantBrokers(every time.Duration) {
	if sh.brokersOlderThan(every) {
		sh.brokersWanted.Store(true)
	}
}

func listBrokersIfWanted(s *Session) {
	if wanted := &s.shared.brokersWanted; wanted.Load() && wanted.Swap(false) {
		refresh(s, nil)
	}
}
