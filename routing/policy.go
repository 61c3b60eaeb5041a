// Package routing decides whose zone a client is in and which broker should
// serve it. It opens no sockets and reads no clock: callers pass the time in.
package routing

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/zoneproxy/zoneproxy/cidr"
)

// Mode says how far the proxy may go with a client. Later modes do less.
type Mode uint8

const (
	// Steer moves traffic to the client's zone.
	Steer Mode = iota + 1
	// Observe relays and measures, and returns steered consumers to leaders.
	Observe
	// Bypass advertises the real brokers and drains, so that clients leave.
	Bypass
)

var modeNames = [...]string{"", "steer", "observe", "bypass"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode is the inverse of Mode.String.
func ParseMode(name string) (Mode, error) {
	if i := slices.Index(modeNames[:], name); i > 0 {
		return Mode(i), nil
	}
	return 0, fmt.Errorf("%q is not a mode: use steer, observe or bypass", name)
}

// Via is a way to serve a consumer's reads. The zero value leaves it to package library.
type Via uint8

const (
	// ViaHint hints a library that is not proven to follow hints.
	ViaHint Via = iota + 1
	// ViaRoute fetches from the follower on behalf of a library that would be hinted.
	ViaRoute
)

var viaNames = [...]string{"", "hint", "route"}

func (v Via) String() string { return viaNames[v] }

// ParseVia is the inverse of Via.String.
func ParseVia(name string) (Via, error) {
	if i := slices.Index(viaNames[:], name); i > 0 {
		return Via(i), nil
	}
	return 0, fmt.Errorf("%q is not a way to serve reads: use hint or route", name)
}

// Policy is all that an operator decides about steering. It must not change
// once in use: a reload makes a new one.
type Policy struct {
	Rules *cidr.Table
	// Aliases maps other names of a zone to the brokers' rack.
	Aliases   map[string]string
	Overrides []Override
	// OwnZone is the zone that the proxy runs in, if known.
	OwnZone string
	// Mode is Steer when zero.
	Mode Mode
	// SteerAbove is the rate in bytes a second up to which a consumer's connection is left at its leader. Zero steers all.
	SteerAbove int

	index *overrideIndex
}

// Override pins a zone, or sets the mode, the way of reads or a local rack, for the
// clients that match all of its conditions. A zero field sets or requires nothing.
type Override struct {
	ClientID Patterns
	Source   netip.Prefix
	// User never matches a client that has none, as before its login.
	User Patterns
	// Topic narrows the override to reads of these topics. Such a one only sets Observe, which keeps them on their leaders.
	Topic Patterns
	Zone  string
	Mode  Mode
	Via   Via
	// LocalRack is the rack under which Metadata shows the brokers of the client's zone.
	LocalRack string
}

func (o Override) covers(c Client) bool {
	return (o.ClientID.Empty() || o.ClientID.Match(c.ID)) &&
		(o.User.Empty() || c.User != "" && o.User.Match(c.User)) &&
		(!o.Source.IsValid() || o.Source.Contains(c.Addr))
}

// KeptOnLeaders gives a test for the topics that a client is to read from their leaders, or nil if there are none.
func (p *Policy) KeptOnLeaders(c Client) func(topic string) bool {
	c.Addr = c.Addr.Unmap().WithZone("")
	var kept []Patterns
	for _, o := range p.covering(c) {
		if !o.Topic.Empty() && o.Mode == Observe {
			kept = append(kept, o.Topic)
		}
	}
	if kept == nil {
		return nil
	}
	return func(topic string) bool {
		return slices.ContainsFunc(kept, func(topics Patterns) bool { return topics.Match(topic) })
	}
}

// Rack gives the name that brokers use for a zone.
func (p *Policy) Rack(zone string) string {
	if rack, ok := p.Aliases[zone]; ok {
		return rack
	}
	return zone
}

// OwnRack gives the name that brokers use for the proxy's own zone, or "".
func (p *Policy) OwnRack() string { return p.Rack(p.OwnZone) }
