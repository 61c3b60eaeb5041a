package check

import (
	"net/netip"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Running gives the findings that a server warns of. It counts a broker that is down as one of the cluster.
func Running(setup Setup, snapshot *proxy.Snapshot, now time.Time) []Finding {
	setup.Proxy.Settings = snapshot.Settings
	var brokers []Broker
	for _, b := range snapshot.Brokers {
		brokers = append(brokers, Broker{ID: b.ID, Address: b.Address, Rack: b.Rack})
	}
	return errorsFirst(slices.Concat(zoneSources(setup.Proxy), zonelessSidecar(setup.Proxy), certificate(setup, brokers, now), mappings(setup.Proxy, brokers)))
}

// zonelessSidecar is only for the proxy's own host, whose addresses give it its zone.
func zonelessSidecar(cfg proxy.Config) []Finding {
	policy := &cfg.Settings.Policy
	blocks := policy.Rules.Blocks()
	if len(blocks) == 0 || policy.OwnZone != "" || len(listeners(cfg)) == 0 || !isSidecar(cfg) || len(cfg.ProxyProtocolFrom) > 0 ||
		slices.ContainsFunc(blocks, coversLoopback) || slices.ContainsFunc(policy.Overrides, func(o routing.Override) bool { return o.Zone != "" }) {
		return nil
	}
	return []Finding{{Warning, NoZoneSource, "The proxy listens on loopback, and the rules give this host no zone, so only clients that name their own zone are steered.",
		"Add this host's subnet to the rules, or set --zone."}}
}

func coversLoopback(b cidr.Block) bool {
	return b.Prefix.Overlaps(netip.MustParsePrefix("127.0.0.0/8")) || b.Prefix.Contains(netip.IPv6Loopback())
}
