// Package endpoint gives each broker a port, a name or a mapping on the proxy, and
// finds the broker again from what a client dialled.
package endpoint

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Mapping ties one broker to one endpoint.
type Mapping struct {
	// Broker is the host:port that the broker advertises. With Listen set, it
	// is also a seed.
	Broker string
	// Listen is where this proxy serves the broker; empty if another does.
	Listen string
	// Advertise is the host:port that clients are told; Listen if empty.
	Advertise string
}

// Advertised gives what clients are told. The host is "" if the mapping names none that they could dial.
func (m Mapping) Advertised() (host string, port uint16) {
	host, port, _ = SplitHostPort(cmp.Or(m.Advertise, m.Listen))
	if addr, err := netip.ParseAddr(host); err == nil && addr.IsUnspecified() {
		host = ""
	}
	return host, port
}

// Layout is how brokers get their endpoints: by a mapping, or else by name or by port.
type Layout struct {
	Mappings []Mapping
	// ByName serves all brokers on the bootstrap port, told apart by the TLS server name.
	ByName bool
	Ports  PortRange
	// SharePorts is set if any broker serves any request, so that two may have one port.
	SharePorts bool
}

// Mapping finds a broker's mapping.
func (l *Layout) Mapping(b topology.Broker) (Mapping, bool) {
	if i := slices.IndexFunc(l.Mappings, func(m Mapping) bool { return m.Broker == b.Address() }); i >= 0 {
		return l.Mappings[i], true
	}
	return Mapping{}, false
}

// Listener is one address to bind.
type Listener struct {
	// Setting names where Address came from.
	Setting, Address string
	Endpoint         Endpoint
}

// Listeners lists what to bind, with the bootstrap address first. listen may be empty.
func (l *Layout) Listeners(listen string) (all []Listener) {
	if listen != "" {
		all = append(all, Listener{"listen", listen, Bootstrap})
	}
	for _, m := range l.Mappings {
		if m.Listen != "" {
			all = append(all, Listener{"mapping of " + m.Broker, m.Listen, Endpoint{kind: byAddress, address: m.Broker}})
		}
	}
	if l.ByName {
		return all
	}
	host, _, _ := net.SplitHostPort(all[0].Address)
	for i := range l.Ports.Len() {
		port := int(l.Ports.First) + i
		all = append(all, Listener{"broker-ports", net.JoinHostPort(host, strconv.Itoa(port)), Endpoint{kind: byPort, number: int32(port)}})
	}
	return all
}

// SplitHostPort explains what is wrong with an address that it cannot split.
func SplitHostPort(address string) (string, uint16, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, fmt.Errorf("%q is not HOST:PORT", address)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("%q needs a port from 0 to 65535", address)
	}
	return host, uint16(port), nil
}
