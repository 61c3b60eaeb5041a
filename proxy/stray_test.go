package proxy_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing"
)

// leadByTag answers Metadata as a diskless backend does: the leader is the live broker of the zone in client.id.
func (s *scripted) leadByTag(c *call) bool {
	req, isMetadata := c.req.(*kmsg.MetadataRequest)
	if !isMetadata {
		return answerOffsets(0)(c)
	}
	resp := s.metadata(req)
	local := slices.IndexFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return strings.Contains(c.clientID, "="+*b.Rack) })
	if local >= 0 && len(resp.Topics) > 0 {
		resp.Topics[0].Partitions[0].Leader = resp.Brokers[local].NodeID
	}
	c.reply(resp)
	return true
}

// repeatUntilClosed sends req after each tick, along with whatever the others send.
func (f *fixture) repeatUntilClosed(c *client, req kmsg.Request, others func()) {
	f.t.Helper()
	for range time.Minute / relay.TickEvery {
		f.advance(relay.TickEvery)
		others()
		c.send(req)
		if _, err := readFrame(c); err != nil {
			c.wantClosed()
			return
		}
	}
	f.t.Fatal("the connection stayed open")
}

func TestAClientWhoseZoneChangesLosesOnlyTheConnectionsThatCarryItsRecordsAway(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"automq", "inkless", "leaderless"} {
		for what, req := range map[string]kmsg.Request{"writes": produce(1, nil), "reads": fetch(13), "old reads": fetch(10)} {
			t.Run(name+"/"+what, func(t *testing.T) {
				t.Parallel()
				brokers, f := setup(t, backend(t, name), inZone("az2"))
				brokers.on(brokers.leadByTag)
				old, next, coordinator, shared, blind := f.broker(1), f.broker(2), f.broker(1), f.broker(1), f.broker(1)
				blind.id = "blind"
				others := func() {
					next.ask(req)
					coordinator.ask(requestAt(kmsg.OffsetCommit, 8))
					shared.ask(requestAt(kmsg.OffsetCommit, 8))
					shared.ask(req)
					blind.send(produce(0, nil))
					blind.ask(req)
				}
				others()
				old.ask(req)
				old.leader()
				must(t, f.Reload(proxy.Settings{Policy: routing.Policy{OwnZone: "az3"}}))
				f.repeatUntilClosed(old, req, others)
				for range 50 {
					f.advance(relay.TickEvery)
					others()
				}
				f.wantCloses(ending.LeadersChanged, 1)
				f.wantNoFailure()
			})
		}
	}
}

func TestAProducerIsSentToItsZonesBrokerWhenThatIsBack(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{})
	brokers.on(brokers.leadByTag)
	brokers.kill(1)
	f := brokers.front(backend(t, "automq"), inZone("az2")).warm()
	c := f.broker(0).acknowledged()
	equal(t, "the leader meanwhile", c.leader(), 0)
	brokers.add(1)
	f.repeatUntilClosed(c, produce(1, nil), func() {})
	f.wantCloses(ending.LeadersChanged, 1)
}

func TestAWriteToTheOnlyLeaderKeepsItsConnection(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, backend(t, "inkless"), inZone("az2"))
	c := f.broker(0)
	f.advanceUntil("the proxy asks who leads", func() bool {
		return c.acknowledged() != nil && len(brokers.seen(kmsg.Metadata)) > 0
	})
	c.acknowledged().acknowledged()
	f.wantCloses(ending.LeadersChanged, 0)
}

func (c *client) wantReset() {
	c.t.Helper()
	c.send(apiVersions())
	if _, err := readFrame(c); !errors.Is(err, syscall.ECONNRESET) {
		c.t.Errorf("got %v, want a reset", err)
	}
}

// wantRefusedGreeting is for franz-go, which would answer a reset by dialling again.
func (c *client) wantRefusedGreeting() {
	c.t.Helper()
	resp := c.ask(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "kgo", ClientSoftwareVersion: "v1.22.5"})
	equal(c.t, "greeting", resp.(*kmsg.ApiVersionsResponse).ErrorCode, kerr.BrokerNotAvailable.Code)
	c.wantClosed()
}

func TestADialForADeadBrokerEndsInAReset(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	brokers.kill(1)
	f.broker(1).wantReset()
}

func TestABlindProducerIsMadeToAskWhenAutoMQsBrokersMaySwapPartitions(t *testing.T) {
	t.Parallel()
	// The brokers 0 and 3 share az1.
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 1, 2, 3}})
	f := brokers.front(backend(t, "automq"), inZone("az1")).warm()
	c, acknowledged := f.broker(0).as(software{"kgo", "v1.22.5"}), f.broker(0)
	acknowledged.id = "acknowledged"
	c.ask(metadata())
	brokers.kill(1)
	f.advanceUntil("the connection is closed", func() bool {
		c.send(produce(0, nil))
		acknowledged.acknowledged()
		return f.Snapshot().Closes[ending.LeadersChanged.String()] > 0
	})
	c.wantClosed()
	f.broker(0).wantReset()
	f.advance(300 * time.Millisecond)
	again := f.broker(0)
	for range 30 {
		again.send(produce(0, nil))
		again.ask(apiVersions())
		f.advance(relay.TickEvery)
	}
	again.ask(metadata())
	f.wantCloses(ending.LeadersChanged, 2)
}
