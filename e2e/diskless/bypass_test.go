package diskless

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// bypassLosesNoWrite covers the change of address: a client that got its leaders through the proxy writes to them from its own.
func (b backend) bypassLosesNoWrite(t *testing.T) {
	parallel(t, "cold", func(t *testing.T) {
		proxy, topic := b.startProxy(t, config{mode: "bypass"}), b.newTopic(t)
		b.checkKcatStoresAll(t, b.Bootstrap(), harness.ZoneA, topic) // the control
		for _, zone := range harness.Zones() {
			b.checkKcatStoresAll(t, proxy.Bootstrap(), zone, topic)
		}
	})
	for _, from := range []string{"steer", "observe"} {
		parallel(t, "live from "+from, func(t *testing.T) {
			proxy := b.startProxy(t, config{mode: from})
			w := b.startBlind(t, via(proxy.Bootstrap()), refreshOften, harness.ZoneB)
			before := w.checkNoneLostSince(t, w.start())
			harness.Reload(t, config{mode: "bypass"}.String(), proxy)
			awaitDirect(t, w.flows())
			time.Sleep(steadyWindow() / 4)
			w.checkNoneLostSince(t, before)
		})
	}
}

// refreshOften spares a test the five minutes in which a producer with acks=0 may ask for no Metadata.
func refreshOften(c *harness.Client) {
	c.MetadataMaxAge, c.Properties = 6*time.Second, harness.Properties{"topic.metadata.refresh.interval.ms": "6000"}
}
