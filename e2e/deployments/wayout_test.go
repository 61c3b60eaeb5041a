package deployments

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// sessionTimeout is the longest that a group member has by default.
const sessionTimeout = 45 * time.Second

// testWayOut changes the mode in the files of running gateways.
func (s site) testWayOut(t *testing.T) {
	topic, feed := s.busyTopic(t)
	g := s.startGateways(t, "mode: steer\n")
	setMode := func(mode string) {
		for _, proxy := range g.proxies {
			proxy.Reconfigure(t, "mode: "+mode+"\n")
		}
	}
	readers := s.consumeEverywhere(t, topic, everyoneAt(g.proxies[0].Bootstrap()))
	s.RequireLocal(t, readers...)

	setMode("observe")
	s.RequireAbout(t, unsteered, readers...)

	setMode("steer")
	s.RequireLocal(t, readers...)

	l := s.Zones[1].StartLoad(t, g.proxies[0].Bootstrap(), s.newTopic(t), libraries()...)
	l.Survive(t, "bypass", func() {
		setMode("bypass")
		harness.Eventually(t, harness.Patience, "clients leave the proxies' broker ports", func() error {
			for i, z := range s.Zones {
				if open := slices.DeleteFunc(z.Connections(t, g.proxies[i].Host), zonenet.IsBootstrap); len(open) > 0 {
					return fmt.Errorf("still open: %v", open)
				}
			}
			return nil
		})
	})
	for _, proxy := range g.proxies {
		proxy.AwaitSafeToStop(t)
	}
	l.Survive(t, "proxies killed", func() {
		for _, proxy := range g.proxies {
			proxy.Kill()
		}
	})
	// A client that kept a proxy's address for its coordinator reads on, until its session ends.
	time.Sleep(sessionTimeout + 5*time.Second)
	l.AwaitProgress(t)
	l.Verify(t)
	zonenet.VerifyEach(t, feed, readers...)
}
