package check

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// gateway looks for clients of several zones that are all told one address.
func gateway(cfg proxy.Config) []Finding {
	settings := cfg.Settings
	if isSidecar(cfg) || strings.Contains(settings.Advertise, "{zone}") {
		return nil
	}
	zones := namedZones(&settings.Policy)
	if len(zones) < 2 {
		return nil
	}
	for zone := range settings.AdvertiseByZone {
		delete(zones, settings.Policy.Rack(zone))
	}
	// The fallback address can be the right one for one zone.
	if len(zones) < 2 {
		return nil
	}
	return []Finding{{Warning, CrossesTwice,
		fmt.Sprintf("Clients in %s are all told %s. Through a proxy in another zone a byte crosses twice, which costs more than no proxy at all.",
			some(slices.Sorted(maps.Keys(zones))), cmp.Or(settings.Advertise, "the address that they dialled")),
		"Run proxies in every zone, and put {zone} in --advertise or give --advertise-zone for each. " +
			"If that one address already leads each client to its own zone, add --ignore " + string(CrossesTwice) + "."}}
}

func isSidecar(cfg proxy.Config) bool {
	return !slices.ContainsFunc(listeners(cfg), func(l listener) bool {
		addr, _ := netip.ParseAddr(l.host)
		return !addr.IsLoopback() && l.host != "localhost"
	})
}

type listener struct {
	setting, host string
	port          uint16
}

// appendListener leaves out an address that is unset or whose port the system picks.
func appendListener(to []listener, setting, address string) []listener {
	if host, port, _ := endpoint.SplitHostPort(address); port != 0 {
		return append(to, listener{setting + " " + address, host, port})
	}
	return to
}

func listeners(cfg proxy.Config) []listener {
	all := appendListener(nil, "--listen", cfg.Listen)
	for _, m := range cfg.Mappings {
		all = appendListener(all, "the mapping to", m.Listen)
	}
	return all
}

func (l listener) sharesHost(host string) bool {
	everywhere := func(host string) bool { return host == "" || host == "0.0.0.0" || host == "::" }
	return l.host == host || everywhere(l.host) || everywhere(host)
}

// listenPorts looks for a port that the proxy would bind twice.
func listenPorts(setup Setup) []Finding {
	cfg := setup.Proxy
	rangeHost, _, _ := net.SplitHostPort(cfg.Listen)
	hasRange := cfg.Listen != "" && !cfg.SNIRouting
	all := appendListener(listeners(cfg), "--http-listen-address", setup.HTTPListen)
	var findings []Finding
	for i, l := range all {
		if hasRange && l.sharesHost(rangeHost) && l.port >= cfg.BrokerPorts.First && l.port <= cfg.BrokerPorts.Last {
			findings = append(findings, Finding{Error, PortCollision,
				fmt.Sprintf("The port of %s is also in --broker-ports %s.", l.setting, cfg.BrokerPorts), "Move the port or the range."})
		}
		for _, earlier := range all[:i] {
			if earlier.port == l.port && earlier.sharesHost(l.host) {
				findings = append(findings, Finding{Error, PortCollision,
					fmt.Sprintf("One port serves both %s and %s.", earlier.setting, l.setting), "Move one of them."})
			}
		}
	}
	return findings
}

// brokerPorts looks for brokers with no endpoint of their own, and for a range that is nearly full.
func brokerPorts(cfg proxy.Config, brokers []Broker) []Finding {
	var live []topology.Broker
	for _, b := range brokers {
		host, port, _ := endpoint.SplitHostPort(b.Address)
		live = append(live, topology.Broker{ID: b.ID, Host: host, Port: int32(port), Live: true})
	}
	layout := endpoint.Layout{Mappings: cfg.Mappings, ByName: cfg.SNIRouting, Ports: cfg.BrokerPorts, SharePorts: cfg.Backend.AnyBroker}
	plan := layout.Plan(topology.NewBrokers(live), time.Time{})
	unmapped, portless := plan.Placed, plan.Portless
	if len(unmapped) == 0 {
		return nil
	}
	if cfg.BrokerPorts.Len() == 0 {
		return []Finding{{Error, PortCollision, fmt.Sprintf("These brokers have no mapping and so no port: %s.", some(unmapped)),
			"Give --broker-ports, or a mapping for each."}}
	}
	ports := cfg.BrokerPorts
	fix := fmt.Sprintf("Use --broker-ports %s, which has room to grow, or --sni-routing. A range of another size moves every broker's port, "+
		"so open the new ports first, and do not serve both ranges behind one address.", withRoomToGrow(ports, len(unmapped)))
	switch {
	case len(portless) > 0:
		return []Finding{{Error, PortCollision, fmt.Sprintf("--broker-ports %s has %s for %s. These get none: %s.",
			ports, count(ports.Len(), "port"), count(len(unmapped), "broker"), some(portless)), fix}}
	case float64(len(unmapped)) > crowded*float64(ports.Len()):
		return []Finding{{Warning, FewBrokerPorts, fmt.Sprintf("The brokers take %d of the %s in --broker-ports %s. One that joins a full range cannot be reached.",
			len(unmapped), count(ports.Len(), "port"), ports), fix}}
	}
	return nil
}

// crowded is the share of a range in use above which adding or replacing a few brokers could fill it.
const crowded = 0.75

// withRoomToGrow gives a range for twice the brokers.
func withRoomToGrow(ports proxy.PortRange, brokers int) proxy.PortRange {
	last := min(int(ports.First)+2*brokers-1, math.MaxUint16)
	return proxy.PortRange{First: uint16(last - 2*brokers + 1), Last: uint16(last)}
}
