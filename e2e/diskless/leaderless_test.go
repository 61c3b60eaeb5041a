package diskless

import (
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// leaderlessLosesNoWrite runs --backend leaderless on a cluster that answers ListOffsets at any broker.
func (b backend) leaderlessLosesNoWrite(t *testing.T) (proxy *harness.Proxy, topic string) {
	b.name = "leaderless"
	proxy, topic = b.startProxy(t, config{mode: "steer"}), b.newTopic(t)
	// Acknowledged writes come between, since the proxy may learn from them.
	for _, zone := range harness.Zones() {
		b.checkKcatStoresAll(t, proxy.Bootstrap(), zone, topic)
		options := keyedFeed()
		options.Limit = 2 * keyedBatch
		harness.Produce(t, harness.FranzGo{}, harness.NewClient(proxy.Bootstrap(), zone, topic), options).Wait(t)
	}
	return proxy, topic
}

// leaderlessChangesNothing holds for a cluster that the proxy can recognise as another backend.
func (b backend) leaderlessChangesNothing(t *testing.T) {
	proxy, topic := b.leaderlessLosesNoWrite(t)
	for _, zone := range harness.Zones() {
		got, want := leaders(t, harness.NewClient(proxy.Bootstrap(), zone, topic)), leaders(t, harness.NewClient(b.Bootstrap(), zone, topic))
		if !slices.Equal(got, want) {
			t.Errorf("%s is shown the leaders %v, and directly %v", zone, got, want)
		}
	}
	if log := proxy.Log(); !strings.Contains(strings.ToLower(log), b.name) {
		t.Errorf("the log does not say that the cluster is %s:\n%s", b.name, log)
	}
}
