package routing

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/zoneproxy/zoneproxy/cidr"
)

// awsZoneID matches the likes of use1-az4, which no backend's manual tags with.
var awsZoneID = regexp.MustCompile(`^[a-z0-9-]+-az\d+$`)

// Tag is a client's zone as brokers are told it.
type Tag struct {
	// Zone is a rack, and Name is what the backend calls it.
	Zone, Name string
	// ID is the client.id that carries it.
	ID string
	// Redundant is set if the brokers would have found the same zone without the proxy.
	Redundant bool
	// DirectID is the client.id for which brokers show the proxy what they would show the client itself.
	DirectID string
}

// Tag gives what to tell the brokers of a client, and false if its client.id is to stay.
// brokerRules, unless nil, are how the brokers would place a client by its address, which the proxy hides.
func (p *Policy) Tag(b *Backend, c Client, racks []string, brokerRules *cidr.Table) (Tag, bool) {
	if len(b.Tagged) == 0 || b.Reserved.Match(c.ID) {
		return Tag{}, false
	}
	// client.rack comes after the first Metadata, and other replicas may never see it.
	c.Rack = ""
	where, own := p.Resolve(c, racks, b.Dialect), b.Dialect.Read(c.ID)
	tag, unaided := Tag{Zone: where.Zone, Name: where.Zone}, p.OwnTag(b, c.ID, racks)
	if block, placed := brokerRules.Lookup(c.Addr); placed && own == "" {
		unaided = p.Rack(block.Zone)
	} else if brokerRules != nil && own == "" && c.Addr.IsLoopback() {
		// A sidecar has its client's address.
		unaided = p.OwnRack()
	}
	switch {
	case where.Mode != Steer:
		// Only what the brokers would have made of the address is passed on.
		if own != "" {
			return Tag{}, false
		}
		tag.Zone, tag.Name = unaided, unaided
	case b.AnyBroker && own != "" && where.Source != SourceOverride:
		// No rack tells which names the backend knows, so the client's own is only trimmed.
		tag.Name = p.knownPrefix(own, racks)
	case b.AnyBroker && !slices.Contains(racks, where.Zone):
		tag.Name = p.zoneName(where.Zone)
	}
	id := cmp.Or(c.ID, b.EmptyID)
	tag.ID, tag.DirectID, tag.Redundant = b.Dialect.Write(id, tag.Name), c.ID, tag.Zone == unaided
	if own == "" && unaided != "" {
		tag.DirectID = b.Dialect.Write(id, unaided)
	}
	return tag, tag.Name != "" && max(len(tag.ID), len(tag.DirectID)) <= math.MaxInt16/2
}

// zoneName undoes the alias from an AWS zone's name to its id.
func (p *Policy) zoneName(zone string) string {
	for _, name := range slices.Sorted(maps.Keys(p.Aliases)) {
		if p.Aliases[name] == zone && awsZoneID.MatchString(zone) {
			return name
		}
	}
	return zone
}

// OwnTag gives the zone that the backend would read from an untouched client.id, or "".
func (p *Policy) OwnTag(b *Backend, id string, racks []string) string {
	own, isRack := b.Dialect.Read(id), func(zone string) bool { return slices.Contains(racks, zone) }
	switch {
	case b.AnyBroker:
		return p.Rack(p.knownPrefix(own, racks))
	case b.TrimsTag:
		return longestPrefix(own, isRack)
	case isRack(own):
		return own
	}
	return ""
}
