package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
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
	for range 2 {
		astray := visit("automq_az=az2&consumer", fetch(16))
		f.advance(time.Second)
		astray.wantClosed()
	}
	for _, c := range staying {
		c.brokers()
	}
	equal(t, "sent home", f.Snapshot().Events[stats.SentHome.String()], 2)
	f.wantCloses(ending.SentHome, 2)
	f.wantNoFailure()
}
