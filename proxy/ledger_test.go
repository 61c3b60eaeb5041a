package proxy_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func TestSavingOfLocalLeaders(t *testing.T) {
	t.Parallel()
	const size = 100_000
	// The client is in the zone of broker 0, which leads the partition that is read.
	type visit struct {
		node int32
		req  kmsg.Request
	}
	write, read, readWithRack := produce(-1, noise(1, size)), fetch(16), fetch(16)
	readWithRack.Rack = "az1"
	template := func(cfg *proxy.Config) { cfg.Backend, _ = routing.TemplateBackend("{id},az={zone}") }
	for name, test := range map[string]struct {
		backend  option
		clientID string
		visits   []visit
		// saved counts requests' worth.
		saved float64
	}{
		"classic Kafka":            {unchanged, "app", []visit{{0, write}, {0, write}, {0, read}}, 0},
		"automq":                   {backend(t, "automq"), "app", []visit{{0, write}, {0, write}, {0, read}}, 2},
		"inkless, diskless topics": {backend(t, "inkless"), "app", []visit{{0, write}, {0, write}, {0, read}}, 2},
		"a template":               {template, "app", []visit{{0, write}, {0, write}, {0, read}}, 2},
		"inkless, classic topics":  {backend(t, "inkless"), "app", []visit{{0, write}, {1, write}, {2, write}}, 0},
		"inkless, both kinds":      {backend(t, "inkless"), "app", []visit{{1, write}, {2, write}, {0, write}, {0, write}, {0, write}, {0, write}}, 2},
		"only remote leaders":      {backend(t, "inkless"), "app", []visit{{1, write}, {2, write}}, 0},
		"its own tag was right":    {backend(t, "inkless"), "app,diskless_az=az1", []visit{{0, write}, {0, write}, {0, read}}, 0},
		"its own rack was right":   {backend(t, "inkless"), "app", []visit{{0, readWithRack}, {0, readWithRack}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			brokers, f := setup(t, test.backend, inZone("az1"))
			brokers.on(answering(read.Key(), fetched(16, noise(2, size))))
			for _, v := range test.visits {
				c := f.broker(v.node)
				c.id = test.clientID
				c.ask(v.req)
				// A response is counted just after it is sent.
				c.ask(apiVersions())
			}
			snap := f.Snapshot()
			for what, avoided := range map[string]uint64{"in all": snap.Savings.Avoided, "for the client": uint64(max(f.Clients(time.Hour)[0].Total.Saved, 0))} {
				if got := float64(avoided) / size; math.Abs(got-test.saved) > 0.01 {
					t.Errorf("%s: %.3f requests' worth was saved, want %g", what, got, test.saved)
				}
			}
		})
	}
}

func TestFollowerReadsAreNotSavedTwice(t *testing.T) {
	t.Parallel()
	const size = 100_000
	brokers, f := setup(t, backend(t, "inkless"), inZone("az2"))
	brokers.on(answering(kmsg.Fetch.Int16(), fetched(16, noise(2, size))))
	follower := f.consumer(1)
	follower.fetch(fetch(16))
	follower.ask(apiVersions())
	equal(t, "saved, less the headers", f.Snapshot().Savings.Avoided/1000*1000, size)
}
