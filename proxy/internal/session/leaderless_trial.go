package session

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// Several partitions are tried, since one may be changing leaders.
	trialPartitions = 3
	// maxTrialTopics bounds the delay of one response. The rest wait for the next.
	maxTrialTopics = 1000
)

// tryTopics finds out whether brokers serve the partitions that they do not lead.
func tryTopics(s *Session, who *identity, topics ledTopics) error {
	sh, now := s.shared, s.shared.Now()
	due := slices.DeleteFunc(slices.Clone(topics), func(t ledTopic) bool { return !sh.leaderless.Due(t.name, t.id, now) })
	if len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(sh.ctx, sh.HandshakeTimeout)
	defer cancel()
	untried, err := sh.tryAt(ctx, asker{s}, who.serving, due[:min(len(due), maxTrialTopics)])
	if err != nil || len(untried) == 0 || sh.Discovery.NeedsLogin.Load() {
		return err
	}
	// This broker leads all of these topics. If no other can be asked, they keep their leaders.
	i := slices.IndexFunc(who.Brokers.All(), func(b topology.Broker) bool {
		return b.Live && b.ID != who.serving && !sh.topology.Suspected(b.ID, now)
	})
	if i < 0 {
		return nil
	}
	other := who.Brokers.All()[i]
	ctx, cancel = context.WithTimeout(sh.ctx, upstream.QuestionTimeout)
	defer cancel()
	broker, err := sh.Discovery.Dialer.Dial(ctx, other.Address())
	if err == nil {
		defer broker.Close()
		_, err = sh.tryAt(ctx, broker, other.ID, untried)
	}
	if err != nil {
		sh.Log.Debug("cannot check that topics are leaderless", zap.Error(err))
	}
	return nil
}

// tryAt asks broker id for offsets that classic Kafka gives only from a leader.
// It returns the topics that it could not ask about.
func (sh *Shared) tryAt(ctx context.Context, broker kmsg.Requestor, id int32, topics ledTopics) (untried ledTopics, err error) {
	req, ids := kmsg.NewPtrListOffsetsRequest(), map[string][16]byte{}
	req.Version = listOffsetsVersion
	for _, t := range topics {
		var asked []int32
		for _, p := range t.partitions {
			if id != topology.NoBrokerID && *p.leader != id && len(asked) < trialPartitions {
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
		if topicID, asked := ids[t.Topic]; asked && (served || refused) && sh.leaderless.Found(t.Topic, topicID, served, sh.Now()) {
			sh.reportLeaders(t.Topic, id)
		}
	}
	return untried, nil
}

func (sh *Shared) reportLeaders(topic string, broker int32) {
	sh.Counters.Count(stats.LeaderlessRefused)
	sh.Log.Warn("a topic is not leaderless, so clients are shown its real leaders: a broker answered NOT_LEADER_OR_FOLLOWER; "+
		"use backend kafka, or leave the topic out of leaderless-topics", zap.String("topic", topic), zap.Int32("broker", broker))
}
