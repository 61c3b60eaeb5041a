package endpoint

import (
	"fmt"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Plan is a Layout for one set of brokers. It never changes.
type Plan struct {
	// Placed lists the brokers that need a port of their own, and Portless the live ones that get none.
	Placed, Portless []int32
	Brokers          *topology.Brokers
	Made             time.Time

	layout *Layout
	ports  map[int32]uint16
	owners map[uint16]int32
}

// Plan places the brokers.
func (l *Layout) Plan(brokers *topology.Brokers, now time.Time) *Plan {
	plan := &Plan{Brokers: brokers, Made: now, layout: l, owners: map[uint16]int32{}}
	if l.ByName || l.SharePorts {
		return plan
	}
	var dead []int32
	for _, b := range brokers.All() {
		switch _, mapped := l.Mapping(b); {
		case mapped:
		case b.Live:
			plan.Placed = append(plan.Placed, b.ID)
		default:
			dead = append(dead, b.ID)
		}
	}
	// A broker that restarts keeps its port, and so does each that had to go round it.
	if len(plan.Placed)+len(dead) <= l.Ports.Len() {
		plan.Placed = append(plan.Placed, dead...)
	}
	plan.ports = l.Ports.Assign(plan.Placed)
	for _, id := range plan.Placed {
		if port, ok := plan.ports[id]; ok {
			plan.owners[port] = id
		} else {
			plan.Portless = append(plan.Portless, id)
		}
	}
	return plan
}

// Address gives where a broker is served. The host is "" unless a mapping names one. With
// an error the port is 0, which refuses every dial, so that no write reaches the wrong broker.
func (p *Plan) Address(b topology.Broker, bootstrapPort uint16) (host string, port uint16, err error) {
	l := p.layout
	if m, mapped := l.Mapping(b); mapped {
		host, port = m.Advertised()
		return host, port, nil
	}
	switch _, listed := p.Brokers.ByID(b.ID); {
	case l.ByName:
		return "", bootstrapPort, nil
	case l.Ports.Len() == 0:
		return "", 0, fmt.Errorf("broker %d at %s has no mapping: add one, or set broker-ports", b.ID, b.Address())
	case l.SharePorts:
		port = l.Ports.Port(b.ID)
	case listed:
		port = p.ports[b.ID]
	default:
		// A response can name a new broker before any list has.
		port = l.Ports.Assign(append(slices.Clip(p.Placed), b.ID))[b.ID]
	}
	if port == 0 {
		err = fmt.Errorf("broker-ports %s has no room for broker %d: `zoneproxy check` suggests a range", l.Ports, b.ID)
	}
	return "", port, err
}

// Broker finds the broker behind an endpoint. It is not Live if it is dead or unknown.
// Of brokers that share a port, one in view is preferred.
func (p *Plan) Broker(e Endpoint, view *topology.View) topology.Broker {
	found := topology.Broker{ID: topology.NoBrokerID}
	switch id, owned := p.owners[uint16(e.number)]; {
	case e.kind == byID:
		found, _ = p.Brokers.ByID(e.number)
	case e.kind == byAddress:
		if found, owned = p.Brokers.ByAddress(e.address); !owned {
			host, port, _ := SplitHostPort(e.address)
			found.Host, found.Port, found.Live = host, int32(port), true
		}
	case owned:
		found, _ = p.Brokers.ByID(id)
	case p.layout.SharePorts:
		for _, b := range p.Brokers.All() {
			_, mapped := p.layout.Mapping(b)
			if !mapped && int32(p.layout.Ports.Port(b.ID)) == e.number && (!found.Live || b.Live && view.Lists(b.ID)) {
				found = b
			}
		}
	}
	return found
}

// MovedSince reports whether e led to another broker in the earlier plan, which may be nil.
func (p *Plan) MovedSince(earlier *Plan, e Endpoint) bool {
	if earlier == nil || e.kind != byPort {
		return false
	}
	was, owned := earlier.owners[uint16(e.number)]
	is, stillOwned := p.owners[uint16(e.number)]
	return owned && stillOwned && was != is
}

// Shortage names the brokers that the range has no room for, if there is a range and there are any.
func (p *Plan) Shortage() error {
	ports := p.layout.Ports
	if len(p.Portless) == 0 || ports.Len() == 0 {
		return nil
	}
	return fmt.Errorf("there are %d brokers and only %d broker-ports (%s), so brokers %v have no port: `zoneproxy check` suggests a range",
		len(p.Placed), ports.Len(), ports, p.Portless)
}
