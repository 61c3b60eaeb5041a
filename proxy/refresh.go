package proxy

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// Metadata versions that a broker must have if it serves the named Fetch.
const (
	metadataWithFetch11 = 8
	metadataWithFetch13 = 12
	// metadataWithRacks suits any broker that has consumer groups.
	metadataWithRacks = 1
)

// metadataRequest asks about topics without creating any. With none, it asks
// only for brokers. version is used if no ApiVersions has passed.
func (c *conn) metadataRequest(topics []routing.TopicKey, version int16) *kmsg.MetadataRequest {
	if offered := c.metadataVersion.Load(); offered > 0 {
		version = int16(offered)
	}
	req := &kmsg.MetadataRequest{Version: version, Topics: make([]kmsg.MetadataRequestTopic, len(topics))}
	for i, key := range topics {
		if req.Topics[i].TopicID = key.ID; key.Name != "" {
			req.Topics[i].Topic = &key.Name
		}
	}
	return req
}

// refresh slips a Metadata request in ahead of the client's, under the client's
// own login, so that the proxy needs no credentials.
func (c *conn) refresh(topics []routing.TopicKey, version int16) {
	c.server.totals.events[EventRefresh].Add(1)
	c.inject(c.metadataRequest(topics, version), learned)
}

// wantBrokers has the brokers listed if that was last done longer ago than every.
func (s *Server) wantBrokers(every time.Duration, now time.Time) {
	if now.Sub(s.topology.Heard()) > every {
		s.brokersWanted.Store(true)
	}
}

func (c *conn) listBrokersIfWanted() {
	if wanted := &c.server.brokersWanted; wanted.Load() && wanted.Swap(false) {
		c.refresh(nil, metadataWithRacks)
	}
}

func (c *conn) absorbRefresh(p *pending) error {
	resp, _, err := decode[*kmsg.MetadataResponse](c, p)
	if err != nil {
		return err
	}
	c.server.learn(p.who.View, c.broker.address, resp, time.Now())
	c.broker.stream.Drop()
	c.mu.Lock()
	defer c.mu.Unlock()
	// The Fetch behind this response must be judged by what it taught.
	if c.renewIdentity(); c.consumer != nil {
		c.consumer.Refreshed()
	}
	return nil
}

// learn takes in a Metadata response from the broker at address.
func (s *Server) learn(view *routing.View, address string, resp *kmsg.MetadataResponse, now time.Time) {
	if from, believed := s.learnBrokers(view, address, resp, now); believed {
		learnTopics(view, from, resp.Topics, now)
	}
}

// learnBrokers gives the node id of the broker at address, and whether its word on topics counts.
func (s *Server) learnBrokers(view *routing.View, address string, resp *kmsg.MetadataResponse, now time.Time) (int32, bool) {
	listed := make([]routing.Broker, len(resp.Brokers))
	for i, b := range resp.Brokers {
		listed[i] = routing.Broker{ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: orEmpty(b.Rack)}
		if resp.Version < metadataWithRacks {
			known, _ := s.topology.Brokers().ByID(b.NodeID)
			listed[i].Rack = known.Rack
		}
	}
	from, _ := s.topology.Brokers().ByAddress(address)
	if i := slices.IndexFunc(listed, func(b routing.Broker) bool { return b.Address() == address }); i >= 0 {
		from = listed[i]
	}
	return from.ID, view.LearnBrokers(from.ID, listed, now)
}

func learnTopics(view *routing.View, from int32, topics []kmsg.MetadataResponseTopic, now time.Time) {
	for i := range topics {
		// A denied topic is not a deleted one, and a deleted one fails its fetches.
		if t := &topics[i]; t.ErrorCode == 0 && t.Topic != nil && view.Watches(*t.Topic, t.TopicID) {
			view.LearnTopic(from, topicInfo(t), now)
		}
	}
}

func topicInfo(t *kmsg.MetadataResponseTopic) routing.TopicInfo {
	partitions := slices.Repeat([]routing.Partition{{Leader: routing.NoBrokerID, Epoch: -1}}, len(t.Partitions))
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(partitions) {
			partitions[p.Partition] = routing.Partition{
				Leader: p.Leader, Epoch: p.LeaderEpoch, Replicas: slices.Clone(p.Replicas), ISR: slices.Clone(p.ISR),
			}
		}
	}
	return routing.TopicInfo{Name: *t.Topic, ID: t.TopicID, Partitions: partitions}
}
