package proxy_test

import (
	"context"
	"errors"
	"maps"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func TestRefreshGoesJustAheadOfAFetchAndIsSwallowed(t *testing.T) {
	t.Parallel()
	for version := int16(11); version <= fetch(0).MaxVersion(); version++ {
		brokers, f := setup(t, inZone("az3"))
		brokers.on(lagging)
		c, req := f.consumer(0), fetch(version)
		for i := range 2 {
			got := c.fetch(req)
			// A client that is back at once gets its records with no hint.
			equal(t, "hint", got.PreferredReadReplica, []int32{2, -1}[i])
			equal(t, "records", string(got.RecordBatches), []string{"", "records"}[i])
		}
		calls := brokers.matching(func(c *call) bool { return c.clientID == "app" })
		equalLists(t, "requests", keysOf(calls), kmsg.ApiVersions, kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch, kmsg.Fetch)
		refresh := calls[1].req.(*kmsg.MetadataRequest)
		equal(t, "creates topics", refresh.AllowAutoTopicCreation, false)
		equal(t, "asks for the fetched topic alone", len(refresh.Topics) == 1 &&
			(refresh.Topics[0].TopicID == topicID || *refresh.Topics[0].Topic == topicName), true)
	}
}

func viaHint(cfg *proxy.Config) {
	cfg.Settings.Policy.Overrides = []routing.Override{{Via: routing.ViaHint}}
}

func keysOf(calls []*call) (keys []kmsg.Key) {
	for _, c := range calls {
		keys = append(keys, c.key)
	}
	return keys
}

func TestOutOfRangeReachesTheClientOnlyFromTheLeader(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az2"))
	refusal := fetched(16, nil)
	refusal.Topics[0].Partitions[0].ErrorCode = kerr.OffsetOutOfRange.Code
	brokers.on(answering(refusal.Key(), refusal))
	follower := f.consumer(1).fetch(fetch(16))
	equal(t, "follower's error", follower.ErrorCode, 0)
	equal(t, "follower's hint", follower.PreferredReadReplica, 0)
	f.advance(time.Minute)
	equal(t, "leader's error", f.consumer(0).fetch(fetch(16)).ErrorCode, kerr.OffsetOutOfRange.Code)
}

func TestHungFollowerIsFoundOut(t *testing.T) {
	t.Parallel()
	for name, sasl := range map[string]bool{"by the proxy's own connection": false, "by a client's heartbeat": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			brokers := newScripted(t, scriptedOptions{sasl: sasl})
			f := brokers.front(inZone("az2"))
			coordinator := f.consumer(0)
			if sasl {
				coordinator.login(1, goodToken)
			}
			c := f.consumer(1)
			if sasl {
				c.login(1, goodToken)
			}
			// The first fetch shows the partition, and a later one that it is read from a follower.
			c.fetch(fetch(16))
			must(t, f.Reload(f.Snapshot().Settings))
			c.fetch(fetch(16))
			brokers.on(func(c *call) bool { return c.node == 1 })
			brokers.unlist(1)
			c.send(fetch(16))
			f.advanceUntil("the follower is known to have left", func() bool {
				coordinator.ask(requestAt(kmsg.Heartbeat, 4))
				return !f.Snapshot().Brokers[1].Live
			})
			f.advance(2 * time.Second)
			c.wantClosed()
			f.wantCloses(ending.BrokerGone, 1)
		})
	}
}

func TestClientIsNotKeptWaitingForABrokerThatHasLeft(t *testing.T) {
	t.Parallel()
	lookUp := requestAt(kmsg.FindCoordinator, 3)
	for name, inDial := range map[string]bool{"in a dial": true, "in a request": false} {
		brokers, stuck := newScripted(t, scriptedOptions{}), make(chan struct{}, 1)
		f := brokers.front(func(cfg *proxy.Config) {
			cfg.DialTimeout = time.Hour
			cfg.DialFunc = func(ctx context.Context, address string) (net.Conn, error) {
				if inDial && address == brokers.node(1).address {
					stuck <- struct{}{}
					<-ctx.Done()
				}
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			}
		}).warm()
		c := f.broker(1)
		if !inDial {
			c.ask(lookUp)
			brokers.on(func(*call) bool { stuck <- struct{}{}; return true })
		}
		c.send(lookUp)
		<-stuck
		brokers.unlist(1)
		f.advance(2500 * time.Millisecond)
		eventually(t, name+": the broker is known to have left", func() bool { return !f.Snapshot().Brokers[1].Live })
		f.advance(time.Second / 4)
		_, err := readFrame(c)
		equal(t, name+": is closed", err != nil && !errors.Is(err, os.ErrDeadlineExceeded), true)
	}
}

func TestHintNamesOnlyABrokerThatTheClientCanFind(t *testing.T) {
	t.Parallel()
	for library, hint := range map[software]int32{{"kgo", "v1.21.0"}: -1, {"kgo", "v1.22.5"}: 1, {"apache-kafka-java", "4.0.0"}: 1, {"other", "1"}: -1} {
		brokers := newScripted(t, scriptedOptions{ids: []int32{0}})
		c := brokers.front(inZone("az2"), viaHint).broker(0).as(library)
		c.brokers()
		brokers.add(1)
		c.fetch(fetch(16))
		equal(t, library[0]+library[1], c.fetch(fetch(16)).PreferredReadReplica, hint)
		if hint < 0 {
			c.brokers()
			equal(t, "hint once Metadata has shown it", c.fetch(fetch(16)).PreferredReadReplica, 1)
		}
	}
}

func TestSessionFromAnotherConnectionIsBrokenOnce(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az1"))
	c, req := f.consumer(0), fetch(16)
	req.SessionID, req.SessionEpoch = 9, 5
	c.ask(req)
	c.ask(req)
	epoch := func(i int) int32 { return brokers.seen(kmsg.Fetch)[i].req.(*kmsg.FetchRequest).SessionEpoch }
	equal(t, "first epoch is wrong and positive", epoch(0) > 0 && epoch(0) != 5, true)
	equal(t, "second epoch", epoch(1), 5)
}

func TestReplicasFetchIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, version := range []int16{12, 17} {
		brokers, f := setup(t, inZone("az2"))
		c, req := f.consumer(0), fetch(version)
		req.Rack, req.SessionEpoch = "az3", 5
		if version < 15 {
			req.ReplicaID = 7
		} else {
			req.ReplicaState.ID = 7
		}
		equal(t, "hint", c.fetch(req).PreferredReadReplica, -1)
		equal(t, "request", string(brokers.seen(kmsg.Fetch)[0].frame), string(requestFrame(c.sent, c.id, req)))
	}
}

func TestObservingCountsDisklessWritesAsWhatSteeringWouldSave(t *testing.T) {
	t.Parallel()
	for name, reason := range map[string]routing.Reason{"kafka": routing.LeaderWrite, "bufstream": routing.SteeringOff} {
		backend, err := routing.ParseBackend(name)
		must(t, err)
		_, f := setup(t, inZone("az2"), func(cfg *proxy.Config) { cfg.Backend, cfg.Settings.Policy.Mode = backend, routing.Observe })
		c := f.broker(0)
		c.ask(produce(1, noise(1, 100<<10)))
		c.Close()
		f.awaitConnections(0)
		equal(t, name, f.Snapshot().Savings.Remaining[reason] > 100<<10, true)
	}
}

func TestBytesThroughAProxyInTheWrongZoneAreCounted(t *testing.T) {
	t.Parallel()
	// The client is in az1 and the proxy in az2, so only node 1 is on the way.
	for node, crossings := range []uint64{2, 0, 1} {
		_, f := setup(t, inZone("az2"), func(cfg *proxy.Config) { cfg.Settings.Policy.Rules = rules(t, "az1@127.0.0.0/8") })
		c := f.broker(int32(node))
		request, _ := c.frame(produce(1, noise(1, 100<<10)))
		c.write(request)
		want := proxy.Traffic{ClientZone: "az1", ProxyZone: "az2", BrokerZone: racks[node], ToBroker: uint64(len(request)), ToClient: uint64(len(c.readFrame()))}
		c.Close()
		f.awaitConnections(0)
		snap := f.Snapshot()
		equalLists(t, "traffic", snap.Traffic, want)
		equal(t, "added crossings", snap.Savings.Remaining[routing.WrongZoneProxy], crossings*(want.ToBroker+want.ToClient))
		equal(t, "connections", snap.ZoneSources[routing.SourceAddress.String()], 1)
	}
}

func TestClientsMetadataTeachesWhoLeadsATopicThatIsRead(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az2"))
	follower := f.consumer(1)
	follower.fetch(fetch(16))
	moved := brokers.metadata(metadata())
	p := &moved.Topics[0].Partitions[0]
	p.Leader, p.LeaderEpoch = 2, p.LeaderEpoch+1
	moved.Topics = append([]kmsg.MetadataResponseTopic{{Topic: new("unread"), Partitions: make([]kmsg.MetadataResponseTopicPartition, 20_000)}}, moved.Topics...)
	refusal := fetched(16, nil)
	refusal.Topics[0].Partitions[0].ErrorCode = kerr.OffsetOutOfRange.Code
	brokers.on(func(c *call) bool {
		// The proxy's own refreshes go to the follower, and still name the old leader.
		return c.node == 2 && answering(moved.Key(), moved)(c) || answering(refusal.Key(), refusal)(c)
	})
	shown := f.broker(2).ask(metadata()).(*kmsg.MetadataResponse)
	equal(t, "partitions of the other topic", len(shown.Topics[0].Partitions), 20_000)
	equal(t, "returned to", follower.fetch(fetch(16)).PreferredReadReplica, 2)
}

func TestMetadataWithNoRacksErasesNone(t *testing.T) {
	t.Parallel()
	_, f := setup(t, inZone("az2"))
	follower := f.consumer(1)
	follower.fetch(fetch(16))
	f.bootstrap().ask(&kmsg.MetadataRequest{Version: 0})
	equal(t, "rack", f.Snapshot().Brokers[1].Rack, "az2")
	equal(t, "return", follower.fetch(fetch(16)).PreferredReadReplica, -1)
}

func TestOnlyTheConnectionsOwnGreetingEarnsAHint(t *testing.T) {
	t.Parallel()
	_, f := setup(t, inZone("az2"))
	// All of these share an address and a client.id.
	proven, old, silent := f.consumer(0), f.broker(0).as(software{"librdkafka", "2.3.0"}), f.broker(0)
	equal(t, "Java", proven.fetch(fetch(11)).PreferredReadReplica, 1)
	equal(t, "an old librdkafka", old.fetch(fetch(11)).PreferredReadReplica, -1)
	equal(t, "no greeting", silent.fetch(fetch(11)).PreferredReadReplica, -1)
}

func TestThrottledAnswerReturnsTheClientAndEndsItsHints(t *testing.T) {
	t.Parallel()
	for _, version := range []int16{11, 16} {
		brokers, f := setup(t, inZone("az2"))
		follower, req := f.consumer(1), fetch(version)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.FetchRequestTopicPartition{Partition: 1})
		equal(t, "return within the quota", follower.fetch(req).PreferredReadReplica, -1)
		brokers.on(answering(kmsg.Fetch.Int16(), &kmsg.FetchResponse{ThrottleMillis: 900}))
		resp, preferred := follower.ask(req).(*kmsg.FetchResponse), map[int32]int32{}
		for _, p := range resp.Topics[0].Partitions {
			preferred[p.Partition] = p.PreferredReadReplica
		}
		equal(t, "throttle", resp.ThrottleMillis, 900)
		equal(t, "a return, and the rest of the full fetch", maps.Equal(preferred, map[int32]int32{0: 0, 1: -1}), true)
		equal(t, "topics for an unproven library", len(f.broker(1).ask(req).(*kmsg.FetchResponse).Topics), 0)
		brokers.on(nil)
		equal(t, "hint", f.consumer(0).fetch(req).PreferredReadReplica, -1)
	}
}

func TestObserveLeavesAClientWhereTheBrokersOwnSelectorPutsIt(t *testing.T) {
	t.Parallel()
	observing := func(cfg *proxy.Config) { cfg.Settings.Policy.Mode = routing.Observe }
	brokers, f := setup(t, inZone("az2"), observing)
	selected := fetched(16, nil)
	selected.Topics[0].Partitions[0].PreferredReadReplica = 2
	brokers.on(func(c *call) bool { return c.node == 0 && answering(selected.Key(), selected)(c) })
	equal(t, "the leader's choice", f.consumer(0).fetch(fetch(16)).PreferredReadReplica, 2)
	equal(t, "return", f.consumer(2).fetch(fetch(16)).PreferredReadReplica, -1)

	follower := brokers.front(inZone("az2"), observing).consumer(2)
	for _, want := range []int32{0, 0, -1, -1} {
		equal(t, "return at a replica that has not seen the leader", follower.fetch(fetch(16)).PreferredReadReplica, want)
	}
}

func TestOutOfRangeOfAPartitionJustAddedIsHeldBack(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az2"))
	c := f.consumer(1)
	c.fetch(fetch(16))
	req, refusal := fetch(16), fetched(16, nil)
	req.Topics[0].Partitions[0].Partition = 1
	p := &refusal.Topics[0].Partitions[0]
	p.Partition, p.ErrorCode = 1, kerr.OffsetOutOfRange.Code
	grown := brokers.metadata(metadata())
	grown.Topics[0].Partitions = append(grown.Topics[0].Partitions, kmsg.MetadataResponseTopicPartition{Partition: 1, Replicas: []int32{0, 1}})
	brokers.on(func(c *call) bool { return answering(refusal.Key(), refusal)(c) || answering(grown.Key(), grown)(c) })
	got := c.fetch(req)
	equal(t, "error", got.ErrorCode, 0)
	equal(t, "return", got.PreferredReadReplica, 0)
}

func TestPartitionThatComesToAThrottledFollowerAsksForNoRecords(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, inZone("az2"))
	equal(t, "hint", f.consumer(0).fetch(fetch(11)).PreferredReadReplica, 1)
	brokers.on(answering(kmsg.Fetch.Int16(), &kmsg.FetchResponse{ThrottleMillis: 900}))
	f.consumer(2).ask(fetch(11))
	brokers.on(lagging)
	got := f.consumer(1).fetch(fetch(11))
	equal(t, "return and records", [2]int{int(got.PreferredReadReplica), len(got.RecordBatches)}, [2]int{0, 0})
}
