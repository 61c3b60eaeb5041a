package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// Several partitions are tried, since one may be changing leaders.
	trialPartitions = 3
	// maxTrialTopics bounds the delay of one response. The rest wait for the next.
	maxTrialTopics = 1000
)

// ledTopic is what Metadata and DescribeTopicPartitions both say of a topic.
type ledTopic struct {
	name       string
	id         [16]byte
	partitions []ledPartition
}

// ledPartition points into the response.
type ledPartition struct {
	index  int32
	leader *int32
	epoch  int32
}

// leaderlessTopics gives a response's healthy partitions of the topics declared leaderless.
func (s *Server) leaderlessTopics(resp kmsg.Response) (topics []ledTopic) {
	add := func(name *string, id [16]byte, code int16, p ledPartition) {
		if code != 0 || *p.leader < 0 || name == nil {
			return
		}
		if len(topics) == 0 || topics[len(topics)-1].name != *name {
			topics = append(topics, ledTopic{name: *name, id: id})
		}
		t := &topics[len(topics)-1]
		t.partitions = append(t.partitions, p)
	}
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		for _, t := range resp.Topics {
			for i, p := range t.Partitions {
				add(t.Topic, t.TopicID, p.ErrorCode, ledPartition{p.Partition, &t.Partitions[i].Leader, p.LeaderEpoch})
			}
		}
	case *kmsg.DescribeTopicPartitionsResponse:
		for _, t := range resp.Topics {
			for i, p := range t.Partitions {
				add(t.Topic, t.TopicID, p.ErrorCode, ledPartition{p.Partition, &t.Partitions[i].LeaderID, p.LeaderEpoch})
			}
		}
	}
	declared := s.cfg.LeaderlessTopics
	return slices.DeleteFunc(topics, func(t ledTopic) bool { return !declared.Empty() && !declared.Match(t.name) })
}

func (c *conn) picksLeaders(who *identity) bool {
	return c.server.cfg.Backend.Leaderless && who.cluster.backend == "" && who.Mode == routing.Steer && !who.StandIn
}

// relayLeaderless relays Metadata or DescribeTopicPartitions from the request
// goroutine, which alone can put a topic on trial before the client is answered.
func (c *conn) relayLeaderless(r *request, f fate) error {
	c.forward(r, captured)
	// Meanwhile nothing reads the client, or would notice it leave.
	name, limit := kmsg.NameForKey(r.Key), c.server.cfg.Limits.StallTimeout
	timer := time.AfterFunc(limit, func() {
		c.abort(failf(CauseStalled, "the broker did not answer %s within %s", name, limit))
	})
	frame, err := c.settle()
	timer.Stop()
	if err != nil || c.fromClient.Err() != nil {
		return err
	}
	resp, head, err := decodeResponse(frame, r.Key, r.Version)
	if err != nil {
		return err
	}
	who, now := r.who, time.Now()
	metadata, isMetadata := resp.(*kmsg.MetadataResponse)
	if isMetadata {
		who = c.learnFor(who, metadata, now)
	}
	if topics, local := c.server.leaderlessTopics(resp), c.server.localBrokers(who, now); len(local) > 0 {
		if err := c.tryTopics(who, topics, now); err != nil {
			return err
		}
		c.server.pickLeaders(who, topics, local, now)
	}
	if isMetadata {
		c.showMetadata(&pending{who: who, correlationID: r.CorrelationID, fate: f}, metadata, now)
	}
	return c.answer(appendBody(slices.Clone(head), resp))
}

func (s *Server) localBrokers(who *identity, now time.Time) (local []int32) {
	for _, b := range who.Brokers.All() {
		if b.Live && b.Rack == who.Zone && who.Zone != "" && !s.topology.Suspected(b.ID, now) {
			local = append(local, b.ID)
		}
	}
	return local
}

func (s *Server) pickLeaders(who *identity, topics []ledTopic, local []int32, now time.Time) {
	hearsErrors := who.client.hearsErrors(now)
	for _, t := range topics {
		for _, p := range t.partitions {
			picked := routing.LocalLeader(t.name, p.index, local)
			move := routing.LeaderMove{Index: p.index, From: *p.leader, Epoch: p.epoch, To: picked}
			// The replicas stay, since a group member may rejoin if their racks change.
			if picked != routing.NoBrokerID && s.leaderless.Allows(t.name, t.id, move, hearsErrors, now) {
				*p.leader = picked
			}
		}
	}
}

// samplesWrite picks the Produce responses, one a sweep, that may prove a partition.
func (c *conn) samplesWrite() bool {
	sweep := c.server.sweeps.Load() + 1
	if sweep == c.writeSampled {
		return false
	}
	c.writeSampled = sweep
	return c.server.leaderless.AwaitsWrites(time.Now())
}

// tryTopics finds out whether brokers serve the partitions that they do not lead.
func (c *conn) tryTopics(who *identity, topics []ledTopic, now time.Time) error {
	s := c.server
	due := slices.DeleteFunc(slices.Clone(topics), func(t ledTopic) bool { return !s.leaderless.Due(t.name, t.id, now) })
	if due = due[:min(len(due), maxTrialTopics)]; len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Limits.HandshakeTimeout)
	defer cancel()
	untried, err := s.tryAt(ctx, c, who.serving, due)
	if err != nil || len(untried) == 0 || s.scout.needsLogin.Load() {
		return err
	}
	// This broker leads all of these topics. If no other can be asked, they keep their leaders.
	i := slices.IndexFunc(who.Brokers.All(), func(b routing.Broker) bool {
		return b.Live && b.ID != who.serving && !s.topology.Suspected(b.ID, now)
	})
	if i < 0 {
		return nil
	}
	other := who.Brokers.All()[i]
	ctx, cancel = context.WithTimeout(s.ctx, scoutTimeout)
	defer cancel()
	broker, err := s.dialer.dial(ctx, other.Address())
	if err == nil {
		defer broker.Close()
		_, err = s.tryAt(ctx, broker, other.ID, untried)
	}
	if err != nil {
		s.log.Debug("cannot check that topics are leaderless", zap.Error(err))
	}
	return nil
}

// tryAt asks broker id for offsets that classic Kafka gives only from a leader.
// It returns the topics that it could not ask about.
func (s *Server) tryAt(ctx context.Context, broker kmsg.Requestor, id int32, topics []ledTopic) (untried []ledTopic, err error) {
	req, ids := kmsg.NewPtrListOffsetsRequest(), map[string][16]byte{}
	req.Version = listOffsetsVersion
	for _, t := range topics {
		var asked []int32
		for _, p := range t.partitions {
			if id != routing.NoBrokerID && *p.leader != id && len(asked) < trialPartitions {
				asked = append(asked, p.index)
			}
		}
		if len(asked) == 0 {
			untried = append(untried, t)
			continue
		}
		req.Topics, ids[t.name] = append(req.Topics, offsetsOf(t.name, asked, atLogEnd)), t.id
	}
	if len(req.Topics) == 0 {
		return untried, nil
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		served, refused := len(t.Partitions) > 0, false
		for _, p := range t.Partitions {
			served, refused = served && p.ErrorCode == 0, refused || p.ErrorCode == kerr.NotLeaderForPartition.Code
		}
		if topicID, asked := ids[t.Topic]; asked && (served || refused) && s.leaderless.Found(t.Topic, topicID, served, time.Now()) {
			s.reportLeaders(t.Topic, id)
		}
	}
	return untried, nil
}

func (s *Server) reportLeaders(topic string, broker int32) {
	s.totals.events[EventLeaderlessRefused].Add(1)
	s.log.Warn("a topic is not leaderless, so clients are shown its real leaders: a broker answered NOT_LEADER_OR_FOLLOWER; "+
		"use backend kafka, or leave the topic out of leaderless-topics", zap.String("topic", topic), zap.Int32("broker", broker))
}

// exemptTopics names the topics that have no followers to steer consumers to.
func (s *Server) exemptTopics() func(string) bool {
	if !s.cfg.Backend.Leaderless {
		return nil
	}
	return func(topic string) bool { return s.leaderless.Proven(topic, [16]byte{}) }
}
