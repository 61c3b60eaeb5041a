package session

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/producer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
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

// ledTopics holds a response's healthy partitions.
type ledTopics []ledTopic

func (l *ledTopics) add(name *string, id [16]byte, code int16, p ledPartition) {
	if code != 0 || *p.leader < 0 || name == nil {
		return
	}
	if len(*l) == 0 || (*l)[len(*l)-1].name != *name {
		*l = append(*l, ledTopic{name: *name, id: id})
	}
	t := &(*l)[len(*l)-1]
	t.partitions = append(t.partitions, p)
}

func (l ledTopics) matching(declared routing.Patterns) ledTopics {
	return slices.DeleteFunc(l, func(t ledTopic) bool { return !declared.Empty() && !declared.Match(t.name) })
}

func ledInMetadata(resp *kmsg.MetadataResponse) (topics ledTopics) {
	for _, t := range resp.Topics {
		for i, p := range t.Partitions {
			topics.add(t.Topic, t.TopicID, p.ErrorCode, ledPartition{p.Partition, &t.Partitions[i].Leader, p.LeaderEpoch})
		}
	}
	return topics
}

func (sh *Shared) picksLeaders(who *identity) bool {
	return sh.Backend.Leaderless && who.cluster.backend == "" && who.Mode == routing.Steer && !who.StandIn
}

// claimLeaderless is picksLeaders for one request. A mistaken backend is counted each time, so that the alert lasts as long as the mistake.
func claimLeaderless(sh *Shared, who *identity) bool {
	if sh.Backend.Leaderless && who.cluster.backend != "" {
		sh.Counters.Count(stats.LeaderlessRefused)
	}
	return sh.picksLeaders(who)
}

// relayHeld edits a response on the request pump, which alone can put a topic on trial before the client is answered.
func relayHeld[R kmsg.Response](s *Session, r *request, edit func(R) error) error {
	r.response = captureResponse
	s.send(r, true)
	// Meanwhile nothing reads the client, or would notice it leave.
	name, limit := kmsg.NameForKey(r.Key), s.shared.StallTimeout
	timer := time.AfterFunc(limit, func() {
		s.conn.Abort(ending.Failf(ending.Stalled, "the broker did not answer %s within %s", name, limit))
	})
	frame, err := s.awaitCaptured()
	timer.Stop()
	if err != nil || s.conn.FromClient().Err() != nil {
		return err
	}
	decoded, head, err := codec.DecodeResponse(frame, r.Key, r.Version)
	resp, ok := decoded.(R)
	if !ok {
		return err
	}
	if err := edit(resp); err != nil {
		return err
	}
	return s.answerWith(head, resp)
}

func showLocalLeaders(s *Session, who *identity, topics ledTopics) error {
	if len(localBrokers(who, s.shared.Now())) == 0 {
		return nil
	}
	topics = topics.matching(s.shared.LeaderlessTopics)
	if err := tryTopics(s, who, topics); err != nil {
		return err
	}
	s.shared.pickLeaders(who, topics)
	return nil
}

func localBrokers(who *identity, now time.Time) (local []int32) {
	for _, b := range who.Brokers.All() {
		if b.Live && b.Rack == who.Zone && who.Zone != "" && !who.View.Topology().Suspected(b.ID, now) {
			local = append(local, b.ID)
		}
	}
	return local
}

// pickLeaders leaves the replicas, since a group member may rejoin if their racks change.
func (sh *Shared) pickLeaders(who *identity, topics ledTopics) {
	now := sh.Now()
	local, hearsErrors := localBrokers(who, now), who.client.hearsErrors(now)
	for _, t := range topics {
		for _, p := range t.partitions {
			move := producer.LeaderMove{Index: p.index, From: *p.leader, Epoch: p.epoch, To: producer.LocalLeader(t.name, p.index, local)}
			if move.To != topology.NoBrokerID && sh.leaderless.Allows(t.name, t.id, move, hearsErrors, now) {
				*p.leader = move.To
			}
		}
	}
}

// claimWriteSample picks the Produce responses, one a tick, that may prove a partition.
func claimWriteSample(s *Session) bool {
	tick := s.shared.Relay.Ticks() + 1
	if tick == s.writeSampled {
		return false
	}
	s.writeSampled = tick
	return s.shared.leaderless.AwaitsWrites(s.shared.Now())
}

// exemptTopics names the topics that have no followers to steer consumers to.
func (sh *Shared) exemptTopics() func(string) bool {
	if !sh.Backend.Leaderless {
		return nil
	}
	return func(topic string) bool { return sh.leaderless.Proven(topic, [16]byte{}) }
}
