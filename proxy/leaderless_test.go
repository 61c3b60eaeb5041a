package proxy_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// answerOffsets answers ListOffsets with code for every partition.
func answerOffsets(code int16) func(*call) bool {
	return func(c *call) bool {
		if c.key == kmsg.ListOffsets {
			c.reply(&kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{
				Topic: topicName, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{ErrorCode: code}},
			}}})
		}
		return c.key == kmsg.ListOffsets
	}
}

func (c *client) leader() int32 {
	c.t.Helper()
	return c.ask(metadata()).(*kmsg.MetadataResponse).Topics[0].Partitions[0].Leader
}

// acknowledged shows the client to be a producer that hears of errors.
func (c *client) acknowledged() *client {
	c.t.Helper()
	c.ask(produce(1, nil))
	return c
}

func storeWrites(c *call) bool {
	if c.key != kmsg.Produce || c.req.(*kmsg.ProduceRequest).Acks == 0 {
		return answerOffsets(0)(c)
	}
	c.reply(&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{
		Topic: topicName, Partitions: []kmsg.ProduceResponseTopicPartition{kmsg.NewProduceResponseTopicPartition()},
	}}})
	return true
}

func TestLeaderlessShowsAStrangerOnlyWhatAWriteHasProven(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "leaderless"), inZone("az2"))
	brokers.on(storeWrites)
	stranger, blind := f.bootstrap(), f.broker(2)
	stranger.id, blind.id = "stranger", "blind"
	blind.send(produce(0, nil))
	equal(t, "a stranger's leader after the trial", stranger.leader(), 0)
	equal(t, "the leader for acks=0", blind.leader(), 0)

	equal(t, "an acknowledged producer's leader", f.broker(0).acknowledged().leader(), 1)
	equal(t, "the leader for a new process under its name", f.bootstrap().leader(), 0)
	equal(t, "a stranger's leader after a write to the real one", stranger.leader(), 0)
	local := f.broker(1)
	f.advanceUntil("a write at the local broker proves it", func() bool { return local.acknowledged() != nil && stranger.leader() == 1 })
	equal(t, "the leader for acks=0 afterwards", blind.leader(), 1)
}

func TestLeaderlessLeavesAnotherBackendAlone(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][]int16{"automq": autoMQKeys, "inkless": {501, 502}} {
		brokers := newScripted(t, scriptedOptions{moreKeys: keys})
		brokers.on(storeWrites)
		f := brokers.front(backend(t, "leaderless"), inZone("az2")).warm()
		equal(t, name+": leader", f.broker(1).acknowledged().leader(), 0)
		f.wantLeaderlessRefused(1)
		equal(t, name+": the log names it", f.logs.FilterMessageSnippet("use backend "+name).Len(), 1)
	}
}

func (f *fixture) wantLeaderlessRefused(times int) {
	f.t.Helper()
	equal(f.t, "refusals", f.Snapshot().Events[stats.LeaderlessRefused.String()], uint64(times))
	equal(f.t, "log lines", f.logs.FilterMessageSnippet("is not leaderless").Len(), times)
}

func TestLeaderlessRewritesOnlyWhatIsProven(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		answer   int16
		edit     option
		leader   int32
		refusals int
	}{
		"any broker serves": {0, unchanged, 1, 0},
		"classic Kafka":     {kerr.NotLeaderForPartition.Code, unchanged, 0, 1},
		"no clear answer":   {kerr.TopicAuthorizationFailed.Code, unchanged, 0, 0},
		"no local broker":   {0, inZone("az9"), 0, 0},
		"no zone":           {0, inZone(""), 0, 0},
		"observe":           {0, func(cfg *proxy.Config) { cfg.Settings.Policy.Mode = routing.Observe }, 0, 0},
		"another pattern":   {0, func(cfg *proxy.Config) { cfg.LeaderlessTopics = routing.NewPatterns("logs-*") }, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			brokers, f := setup(t, backend(t, "leaderless"), inZone("az2"), test.edit)
			brokers.on(answerOffsets(test.answer))
			c := f.broker(2).acknowledged()
			equal(t, "leader", c.leader(), test.leader)
			equal(t, "leader again", c.leader(), test.leader)
			equalLists(t, "brokers", c.brokers(), "proxy.test:19000", "proxy.test:19001", "proxy.test:19002")
			f.wantLeaderlessRefused(test.refusals)
		})
	}
}

func TestLeaderlessTriesATopicAtABrokerThatDoesNotLeadIt(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "leaderless"), inZone("az2"))
	brokers.on(answerOffsets(0))
	// The other broker's answer, which is not scripted, proves nothing.
	equal(t, "leader", f.broker(0).acknowledged().leader(), 0)
	trials := brokers.matching(func(c *call) bool { return c.key == kmsg.ListOffsets })
	if len(trials) != 1 || trials[0].node == 0 {
		t.Errorf("want one trial, away from the leader; got %d", len(trials))
	}
}

func TestLeaderlessEndsWithARefusedWrite(t *testing.T) {
	t.Parallel()
	for _, version := range []int16{7, 11} {
		brokers, f := setup(t, backend(t, "leaderless"), inZone("az2"))
		c, write := f.broker(1).acknowledged(), produce(1, nil)
		brokers.on(func(c *call) bool { return answerOffsets(0)(c) || refuseWrites(c) })
		equal(t, "leader at first", c.leader(), 1)
		write.Version = version
		c.ask(write)
		equal(t, "leader afterwards", c.leader(), 0)
		f.wantLeaderlessRefused(1)
	}
}

func TestLeaderlessFallsBackWhenTheZonesBrokerGoes(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "leaderless"), inZone("az2"))
	brokers.on(answerOffsets(0))
	c := f.broker(2).acknowledged()
	equal(t, "leader at first", c.leader(), 1)
	brokers.kill(1)
	equal(t, "leader afterwards", c.leader(), 0)
}

func TestLeaderlessDescribeAgreesWithMetadataAndKeepsItsTurn(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "leaderless"), inZone("az2"))
	brokers.on(func(c *call) bool {
		if c.key != kmsg.DescribeTopicPartitions {
			return answerOffsets(0)(c)
		}
		c.reply(&kmsg.DescribeTopicPartitionsResponse{Topics: []kmsg.DescribeTopicPartitionsResponseTopic{{
			Topic: new(topicName), TopicID: topicID,
			Partitions: []kmsg.DescribeTopicPartitionsResponseTopicPartition{{LeaderEpoch: 7, Replicas: []int32{0}, ISR: []int32{0}}},
		}}})
		return true
	})
	c := f.broker(2)
	sent := c.send(produce(1, nil), requestAt(kmsg.DescribeTopicPartitions, 0), produce(1, nil))
	c.receive(sent[0])
	p := c.receive(sent[1]).(*kmsg.DescribeTopicPartitionsResponse).Topics[0].Partitions[0]
	c.receive(sent[2])
	equalLists(t, "leader, replica, ISR and epoch", slices.Concat([]int32{p.LeaderID}, p.Replicas, p.ISR, []int32{p.LeaderEpoch}), 1, 0, 0, 7)
	equal(t, "leader in Metadata", c.leader(), 1)
}
