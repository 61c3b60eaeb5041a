package routing

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// NoopRack is the client.rack with which Kafka Connect opts out of follower reads.
const NoopRack = "noop"

// maxZoneBytes bounds the work that a client.id can ask for.
const maxZoneBytes = 255

// Client is what the proxy can see of a client.
type Client struct {
	Addr netip.Addr
	ID   string
	Rack string
	// User is the name in its SASL login.
	User string
}

// Source names the evidence that gave a client its zone.
type Source uint8

// The sources, strongest first.
const (
	SourceNone Source = iota
	SourceOverride
	SourceClientID
	SourceAddress
	SourceRack
	SourceProxy
	NumSources
)

func (s Source) String() string {
	return [...]string{"none", "override", "client_id", "address", "client_rack", "proxy_zone"}[s]
}

// Resolution is where a client is and what may be done with it.
type Resolution struct {
	// Zone is a rack name, with aliases applied, or empty. It is always a name
	// that the operator or a broker chose, never just the client.
	Zone   string
	Source Source
	Mode   Mode
	// OptedOut is set if the client would not be steered under any Policy.Mode.
	OptedOut bool
	Via      Via
	// LocalRack is from an Override.
	LocalRack string
}

// Resolve finds a client's zone. racks are the zones known from brokers, and
// dialects are client.id forms to read besides the built-in ones.
func (p *Policy) Resolve(c Client, racks []string, dialects ...Dialect) Resolution {
	c.Addr = c.Addr.Unmap().WithZone("")
	// The first that matches gives each field, but the mode that does least wins.
	var set Override
	for _, o := range p.covering(c) {
		if o.Topic.Empty() {
			set.Zone, set.Via, set.LocalRack, set.Mode = cmp.Or(set.Zone, o.Zone), cmp.Or(set.Via, o.Via), cmp.Or(set.LocalRack, o.LocalRack), max(set.Mode, o.Mode)
		}
	}
	zone, source := set.Zone, SourceOverride
	if zone == "" {
		zone, source = p.zoneOf(c, racks, dialects)
	}
	return Resolution{
		Zone: p.Rack(zone), Source: source, Via: set.Via, LocalRack: set.LocalRack,
		Mode: p.modeOf(c, set.Mode), OptedOut: set.Mode > Steer || c.Rack == NoopRack,
	}
}

// Unsteered is the reason for bytes that only Mode keeps from being moved.
func (r Resolution) Unsteered() Reason {
	if r.OptedOut {
		return OptedOut
	}
	return SteeringOff
}

// ShowsLocalRack reports whether ShownRack changes any rack.
func (r Resolution) ShowsLocalRack() bool {
	return r.LocalRack != "" && r.Mode == Steer && r.Zone != "" && r.Zone != r.LocalRack
}

// ShownRack gives a broker's rack as the client is to see it. LocalRack may be
// another zone's real name, whose brokers must then not look local too.
func (r Resolution) ShownRack(rack string) string {
	switch {
	case !r.ShowsLocalRack():
	case rack == r.Zone:
		return r.LocalRack
	case rack == r.LocalRack:
		return r.Zone
	}
	return rack
}

func (p *Policy) zoneOf(c Client, racks []string, dialects []Dialect) (string, Source) {
	if zone := p.taggedZone(c.ID, racks, dialects); zone != "" {
		return zone, SourceClientID
	}
	if block, ok := p.Rules.Lookup(c.Addr); ok {
		return block.Zone, SourceAddress
	}
	if c.Addr.IsLoopback() && p.OwnZone != "" {
		return p.OwnZone, SourceAddress
	}
	if p.knows(c.Rack, racks) {
		return c.Rack, SourceRack
	}
	if p.OwnZone != "" {
		return p.OwnZone, SourceProxy
	}
	return "", SourceNone
}

// BrokerZone gives the zone of a broker whose rack may be made up, or "" if neither that nor its address tells.
func (p *Policy) BrokerZone(rack, host string) string {
	if p.knows(rack, nil) {
		return p.Rack(rack)
	}
	addr, _ := netip.ParseAddr(host)
	block, _ := p.Rules.Lookup(addr)
	return p.Rack(block.Zone)
}

func (p *Policy) modeOf(c Client, overridden Mode) Mode {
	// The way out must hold for canaries too.
	if p.Mode == Bypass {
		return Bypass
	}
	mode := cmp.Or(overridden, p.Mode, Steer)
	if c.Rack == NoopRack {
		return max(mode, Observe)
	}
	return mode
}

func (p *Policy) taggedZone(id string, racks []string, dialects []Dialect) string {
	for _, d := range dialects {
		if zone := p.knownPrefix(d.Read(id), racks); zone != "" {
			return zone
		}
	}
	for i := range backends {
		if zone := p.knownPrefix(backends[i].Dialect.Read(id), racks); zone != "" {
			return zone
		}
	}
	return ""
}

// knownPrefix trims what frameworks append to the configured id: use1-az2-consumer-1.
func (p *Policy) knownPrefix(tag string, racks []string) string {
	return longestPrefix(tag, func(zone string) bool { return p.knows(zone, racks) })
}

func longestPrefix(tag string, known func(zone string) bool) string {
	zone := tag[:min(len(tag), maxZoneBytes)]
	for zone != "" && !known(zone) {
		zone = zone[:max(strings.LastIndexByte(zone, '-'), 0)]
	}
	return zone
}

func (p *Policy) knows(zone string, racks []string) bool {
	if zone == "" {
		return false
	}
	for name, rack := range p.Aliases {
		if zone == name || zone == rack {
			return true
		}
	}
	return zone == p.OwnZone || slices.Contains(racks, zone) || slices.Contains(p.Rules.Zones(), zone)
}

// Explain says in a sentence why Resolve gave r for c.
func (p *Policy) Explain(c Client, r Resolution) string {
	switch r.Source {
	case SourceOverride:
		return "an override pins this client's zone"
	case SourceClientID:
		return fmt.Sprintf("client.id %q names the zone", c.ID)
	case SourceAddress:
		if block, ok := p.Rules.Lookup(c.Addr.Unmap().WithZone("")); ok {
			return fmt.Sprintf("%s is in %s@%s", c.Addr, block.Zone, block.Prefix)
		}
		return fmt.Sprintf("%s is a loopback address that no rule matches, so it is in the proxy's own zone", c.Addr)
	case SourceRack:
		return fmt.Sprintf("client.rack is %q, and neither client.id nor the address gave a zone", c.Rack)
	case SourceProxy:
		return "nothing else gave a zone, so the proxy's own is used"
	default:
		return fmt.Sprintf("no rule matches %s, neither client.id nor client.rack names a known zone, and the proxy has no zone of its own", c.Addr)
	}
}
