package proxy_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func TestLocalRackRenamesOnlyTheClientsZone(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		override routing.Override
		want     []string
	}{
		"a name of its own":        {routing.Override{LocalRack: "local"}, []string{"az1", "local", "az3"}},
		"another zone's name":      {routing.Override{LocalRack: "az1"}, []string{"az2", "az1", "az3"}},
		"a pinned zone":            {routing.Override{LocalRack: "local", Zone: "az3"}, []string{"az1", "az2", "local"}},
		"a zone without brokers":   {routing.Override{LocalRack: "local", Zone: "az9"}, racks},
		"another client":           {routing.Override{LocalRack: "local", ClientID: routing.NewPatterns("logs-*")}, racks},
		"a client that is watched": {routing.Override{LocalRack: "local", Mode: routing.Observe}, racks},
	} {
		_, f := setup(t, inZone("az2"), func(cfg *proxy.Config) { cfg.Settings.Policy.Overrides = []routing.Override{test.override} })
		resp := f.bootstrap().ask(metadata()).(*kmsg.MetadataResponse)
		var shown, known []string
		for i, b := range resp.Brokers {
			shown, known = append(shown, *b.Rack), append(known, f.Snapshot().Brokers[i].Rack)
		}
		equalLists(t, name, shown, test.want...)
		equalLists(t, name+": the proxy's own racks", known, racks...)
		equal(t, name+": leader", resp.Topics[0].Partitions[0].Leader, 0)
	}
}
