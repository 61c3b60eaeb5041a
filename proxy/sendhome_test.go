package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
)

func TestOnlyAConsumerFromAnotherZoneIsSentHome(t *testing.T) {
	t.Parallel()
	_, f := setup(t, inZone("az1"), func(cfg *proxy.Config) { cfg.SendHomeAfter = time.Millisecond })
	visit := func(id string, reqs ...kmsg.Request) *client {
		c := f.broker(1)
		if c.id = id; id != "automq_az=az2&stranger" {
			c.as(java)
		}
		for _, req := range reqs {
			c.ask(req)
		}
		return c
	}
	staying := []*client{
		visit("automq_az=az1&at-home", fetch(16)),
		visit("automq_az=az2&producer", produce(-1, nil)),
		visit("automq_az=az2&both", produce(-1, nil), fetch(16)),
		visit("automq_az=az2&stranger", fetch(16)),
		visit("automq_az=az2&consumer", requestAt(kmsg.Heartbeat, 4)),
	}
	// By the second close, a whole sweep has seen all the others.
	for range 2 {
		visit("automq_az=az2&consumer", fetch(16)).wantClosed()
	}
	for _, c := range staying {
		c.brokers()
	}
	equal(t, "sent home", f.Snapshot().Events[proxy.EventSentHome], 2)
	f.wantCloses(proxy.CloseSentHome, 2)
	f.wantNoFailure()
}
