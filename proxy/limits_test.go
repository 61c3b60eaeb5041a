package proxy_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func TestFrameLimitIsExactAndRefusesByTheLengthAlone(t *testing.T) {
	t.Parallel()
	largest := requestFrame(1, "app", produce(0, noise(1, 1000)))
	brokers, f := setup(t, limited(proxy.Limits{FrameBytes: len(largest) - 4}))
	c := f.broker(0)
	c.write(largest, declared(int32(len(largest)-3)))
	c.wantClosed()
	f.wantFailure(ending.FrameLimit, "max-frame-bytes")
	wantWrites(t, brokers, [][]byte{noise(1, 1000)})
}

func TestFramesAreSmallBeforeAuthentication(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]func(*client){
		"before the handshake": func(*client) {},
		"during the login":     func(c *client) { c.handshake(1, "PLAIN") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newScripted(t, scriptedOptions{sasl: true}).front()
			f.bootstrap().login(1, goodToken).ask(produce(1, noise(1, 1<<20)))
			c := f.bootstrap()
			before(c)
			c.write(declared(512<<10 + 1))
			c.wantClosed()
			f.wantFailure(ending.FrameLimit, "before authentication")
		})
	}
}

// wideFetch gives a request of a little over size bytes.
func wideFetch(size int) *kmsg.FetchRequest {
	req := fetch(16)
	req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, size/33+1)
	return req
}

func TestDecodeLimitBindsOnlyWhatMustBeHeld(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{4 << 10, 1 << 20} {
		brokers, f := setup(t, inZone("az1"), limited(proxy.Limits{DecodedBytes: limit}))
		c := f.broker(0)
		c.ask(wideFetch(limit - 200))
		c.ask(produce(1, noise(1, 2*limit)))
		join := &kmsg.JoinGroupRequest{Version: 5, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Metadata: noise(1, 2*limit)}}}
		c.ask(join)
		equal(t, "large join is unchanged", bytes.Equal(brokers.seen(kmsg.JoinGroup)[0].frame, requestFrame(c.sent, c.id, join)), true)
		_, _ = c.Write(requestFrame(9, c.id, wideFetch(limit)))
		c.wantClosed()
		f.wantFailure(ending.DecodeLimit, "max-decoded-bytes")
	}
}

func TestResponseTooLargeToRewriteIsRefusedByItsLength(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	brokers.on(func(c *call) bool {
		_, _ = c.Write(append(declared(256<<20+1), declared(c.correlationID)...))
		return true
	})
	c := f.bootstrap()
	c.send(&kmsg.DescribeClusterRequest{})
	c.wantClosed()
	f.wantFailure(ending.DecodeLimit, "over the limit")
}

func TestRequestsPastTheInFlightLimitWait(t *testing.T) {
	t.Parallel()
	const limit = 8
	brokers, f := setup(t, limited(proxy.Limits{InFlight: limit}))
	brokers.on(func(*call) bool { return true })
	c := f.broker(0)
	sent := c.send(slices.Repeat([]kmsg.Request{produce(1, nil)}, 5*limit)...)
	eventually(t, "the connection waits", func() bool {
		return f.Snapshot().Events[stats.InFlightWait.String()] == 1 && len(brokers.seen(kmsg.Produce)) >= limit
	})
	for i, request := range sent {
		eventually(t, "the next request arrives", func() bool { return len(brokers.seen(kmsg.Produce)) > i })
		writes := brokers.seen(kmsg.Produce)
		if len(writes)-i > limit {
			t.Fatalf("%d requests are in flight", len(writes)-i)
		}
		writes[i].reply(request.ResponseKind())
		c.receive(request)
	}
	f.wantNoFailure()
}

func TestConnectionPastTheLimitIsRefusedUntilOneCloses(t *testing.T) {
	t.Parallel()
	_, f := setup(t, limited(proxy.Limits{Connections: 2}))
	first := f.bootstrap()
	first.brokers()
	f.broker(1).brokers()
	f.broker(2).wantClosed()
	f.wantFailure(ending.ConnectionLimit, "max-connections")
	first.Close()
	f.awaitConnections(1)
	f.broker(2).brokers()
}

func TestEvictedClientIsStillSteered(t *testing.T) {
	t.Parallel()
	_, f := setup(t, inZone("az2"), limited(proxy.Limits{Clients: 4}))
	consumer, crowd := f.consumer(0), f.bootstrap()
	consumer.brokers()
	for i := range 10 {
		crowd.id = fmt.Sprint("client-", i)
		crowd.ask(apiVersions())
	}
	snap := f.Snapshot()
	equal(t, "clients", len(f.Clients(time.Hour)), 4)
	equal(t, "evictions", snap.Events[stats.ClientEvicted.String()], 7)
	equal(t, "hint", consumer.fetch(fetch(16)).PreferredReadReplica, 1)
}

func TestZoneLabelsAreBounded(t *testing.T) {
	t.Parallel()
	var overrides []routing.Override
	for i := range 2 * stats.MaxZones {
		overrides = append(overrides, routing.Override{ClientID: routing.NewPatterns(fmt.Sprint(i)), Zone: fmt.Sprint("zone-", i)})
	}
	_, f := setup(t, func(cfg *proxy.Config) { cfg.Settings.Policy.Overrides = overrides })
	c := f.broker(0)
	for i := range overrides {
		c.id = fmt.Sprint(i)
		c.ask(apiVersions())
	}
	snap, labels := f.Snapshot(), map[string]bool{}
	for _, flow := range snap.Traffic {
		labels[flow.ClientZone], labels[flow.BrokerZone] = true, true
	}
	equal(t, "labels", len(labels), stats.MaxZones+1)
	equal(t, "overflow is labelled and counted", labels[stats.OtherZone] && snap.Events[stats.ZoneOverflow.String()] > 0, true)
}

func TestClientsTextIsCutAndMakesNoLabel(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c, hello, req := f.broker(0), apiVersions(), fetch(16)
	c.id, hello.ClientSoftwareName, req.Rack = "automq_az=made-up&"+strings.Repeat("x", 30_000), strings.Repeat("y", 30_000), "invented"
	c.ask(hello)
	c.ask(req)
	snap := f.Snapshot()
	equal(t, "client.id bytes", len(f.Clients(time.Hour)[0].ID), 256)
	equal(t, "software bytes", len(f.Clients(time.Hour)[0].Software), 256+len(" 1"))
	equal(t, "flows", len(snap.Traffic), 1)
	equal(t, "client zone", snap.Traffic[0].ClientZone, "")
}
