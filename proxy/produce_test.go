package proxy_test

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func (s *scripted) last(key kmsg.Key) *call {
	s.t.Helper()
	eventually(s.t, key.Name()+" reaches a broker", func() bool { return len(s.seen(key)) > 0 })
	calls := s.seen(key)
	return calls[len(calls)-1]
}

// refusal is NOT_LEADER_OR_FOLLOWER with a KIP-951 hint.
func refusal() *kmsg.ProduceResponse {
	partition := kmsg.ProduceResponseTopicPartition{ErrorCode: kerr.NotLeaderForPartition.Code}
	partition.CurrentLeader.LeaderID, partition.CurrentLeader.LeaderEpoch = 0, 7
	return &kmsg.ProduceResponse{
		Topics:  []kmsg.ProduceResponseTopic{{Topic: topicName, Partitions: []kmsg.ProduceResponseTopicPartition{partition}}},
		Brokers: []kmsg.ProduceResponseBroker{{NodeID: 1, Host: "real", Port: 9092}},
	}
}

func refuseWrites(c *call) bool {
	if c.key == kmsg.Produce {
		c.reply(refusal())
	}
	return c.key == kmsg.Produce
}

func TestOnlyTheRequestsThatNeedItAreTagged(t *testing.T) {
	t.Parallel()
	requests := []kmsg.Request{
		metadata(), produce(1, nil), fetch(12), requestAt(kmsg.FindCoordinator, 3), requestAt(kmsg.DescribeCluster, 0),
		requestAt(kmsg.DescribeTopicPartitions, 0), requestAt(kmsg.JoinGroup, 6),
	}
	for name, test := range map[string]struct {
		id   string
		keys []kmsg.Key
	}{
		"automq":     {"automq_az=az2&app", []kmsg.Key{kmsg.Metadata, kmsg.Produce, kmsg.Fetch}},
		"inkless":    {"app,diskless_az=az2", []kmsg.Key{kmsg.Metadata, kmsg.DescribeTopicPartitions}},
		"warpstream": {"app,ws_az=az2", []kmsg.Key{kmsg.Metadata, kmsg.FindCoordinator}},
		"bufstream":  {"app,zone=az2", []kmsg.Key{kmsg.Metadata, kmsg.FindCoordinator, kmsg.DescribeCluster}},
	} {
		brokers, f := setup(t, backend(t, name), inZone("az2"))
		c := f.broker(1)
		var tagged []kmsg.Key
		for _, req := range requests {
			c.ask(req)
			if got := brokers.last(kmsg.Key(req.Key())); got.clientID != c.id {
				equal(t, name, got.clientID, test.id)
				tagged = append(tagged, got.key)
			}
		}
		equalLists(t, name, tagged, test.keys...)
	}
}

func TestAutoMQWritesCarryTheBrokersRackWhateverTheSettings(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]routing.Policy{
		"another zone": {OwnZone: "az3"},
		"no zone":      {},
		"observe":      {OwnZone: "az2", Mode: routing.Observe},
		"bypass":       {OwnZone: "az2", Mode: routing.Bypass},
	} {
		brokers, f := setup(t, backend(t, "automq"), inZone("az2"))
		c, records := f.broker(1), noise(1, 200<<10)
		c.ask(metadata())
		must(t, f.Reload(proxy.Settings{Policy: policy}))
		c.send(produce(0, records))
		got := brokers.last(kmsg.Produce)
		equal(t, name, got.clientID, "automq_az=az2&app")
		equal(t, name+": the records are whole", bytes.Equal(got.written(), records), true)
	}
}

func TestAutoMQsOwnClientsKeepTheirIDs(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "automq"), inZone("az2"))
	c := f.broker(0)
	for _, c.id = range []string{"__admin_client", "__automq_client_metrics"} {
		for _, req := range []kmsg.Request{metadata(), produce(1, nil)} {
			c.ask(req)
			equal(t, "client.id", brokers.last(kmsg.Key(req.Key())).clientID, c.id)
		}
	}
}

func TestLeaderHintsStayOnlyWhereMetadataShowsRealLeaders(t *testing.T) {
	t.Parallel()
	for name, kept := range map[string]bool{"kafka": true, "automq": false, "inkless": false, "leaderless": false} {
		brokers, f := setup(t, backend(t, name), inZone("az2"))
		brokers.on(refuseWrites)
		resp := f.broker(1).ask(produce(1, nil)).(*kmsg.ProduceResponse)
		p := resp.Topics[0].Partitions[0]
		equal(t, name+": error", p.ErrorCode, kerr.NotLeaderForPartition.Code)
		equal(t, name+": has a leader", p.CurrentLeader.LeaderID >= 0, kept)
		equal(t, name+": has endpoints", len(resp.Brokers) > 0, kept)
	}
}

func TestWatchedWritesAllocateNothing(t *testing.T) {
	for _, edit := range []option{keyless(), backend(t, "leaderless")} {
		for _, version := range []int16{7, 11} {
			brokers, f := setup(t, edit, inZone("az2"))
			req, resp := produce(-1, noise(1, 100<<10)), refusal()
			req.Version, resp.Version, resp.Brokers = version, version, nil
			resp.Topics[0].Partitions[0] = kmsg.NewProduceResponseTopicPartition()
			wantNoAllocation(t, brokers, f.broker(0), req, resp)
		}
	}
}

func TestBrokersWithAMadeUpRackAreLocalToTheClientThatIsShownThem(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{})
	brokers.mu.Lock()
	for _, n := range brokers.nodes {
		n.rack = "made-up"
	}
	brokers.mu.Unlock()
	f := brokers.front(backend(t, "warpstream"), inZone("az2"))
	for _, id := range []string{"app", "app,ws_az=known-only-to-agents"} {
		c := f.broker(1)
		c.id = id
		c.ask(metadata())
		c.ask(produce(1, noise(1, 10_000)))
		remaining := f.Snapshot().Savings.Remaining
		equal(t, id+": bytes with no broker in the zone", remaining[routing.NoBroker], 0)
		equal(t, id+": writes that cross", remaining[routing.LeaderWrite], 0)
	}
}
