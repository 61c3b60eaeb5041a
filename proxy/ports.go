package proxy

import (
	"fmt"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

// portPlan says which broker is on which port of the range. It never changes.
type portPlan struct {
	brokers *routing.Brokers
	made    time.Time
	// placed lists the brokers that the plan was made for.
	placed []int32
	ports  map[int32]uint16
	owners map[uint16]int32
	// unserved lists the live brokers for which the range has no room.
	unserved []int32
}

// portPlan gives the plan for the brokers as they are now.
func (s *Server) portPlan() *portPlan {
	brokers, plan := s.topology.Brokers(), s.ports.Load()
	if plan == nil || plan.brokers != brokers {
		plan = s.cfg.planPorts(brokers)
		s.ports.Store(plan)
	}
	return plan
}

func (c *Config) planPorts(brokers *routing.Brokers) *portPlan {
	plan := &portPlan{brokers: brokers, made: time.Now(), owners: map[uint16]int32{}}
	if c.SNIRouting || c.Backend.AnyBroker || c.BrokerPorts.Len() == 0 {
		return plan
	}
	var dead []int32
	for _, b := range brokers.All() {
		switch _, mapped := c.mapping(b); {
		case mapped:
		case b.Live:
			plan.placed = append(plan.placed, b.ID)
		default:
			dead = append(dead, b.ID)
		}
	}
	// A broker that restarts keeps its port, and so does each that had to go round it.
	if len(plan.placed)+len(dead) <= c.BrokerPorts.Len() {
		plan.placed = append(plan.placed, dead...)
	}
	plan.ports = c.BrokerPorts.Assign(plan.placed)
	for _, id := range plan.placed {
		if port, ok := plan.ports[id]; ok {
			plan.owners[port] = id
		} else {
			plan.unserved = append(plan.unserved, id)
		}
	}
	return plan
}

// portOf gives a broker's port in the range, or zero if it has none.
func (s *Server) portOf(id int32) uint16 {
	ports := s.cfg.BrokerPorts
	if ports.Len() == 0 {
		return 0
	}
	if s.cfg.Backend.AnyBroker {
		return ports.Port(id)
	}
	plan := s.portPlan()
	if _, listed := plan.brokers.ByID(id); listed {
		return plan.ports[id]
	}
	// A response can name a new broker before any list has.
	return ports.Assign(append(slices.Clip(plan.placed), id))[id]
}

// brokerOnPort is not Live if the port's broker is dead or unknown. Brokers that
// are interchangeable may share a port, and then one in view is preferred.
func (s *Server) brokerOnPort(port uint16, view *routing.View) routing.Broker {
	found, plan := routing.Broker{ID: routing.NoBrokerID}, s.portPlan()
	if !s.cfg.Backend.AnyBroker {
		if id, owned := plan.owners[port]; owned {
			found, _ = plan.brokers.ByID(id)
		}
		return found
	}
	for _, b := range plan.brokers.All() {
		if _, mapped := s.cfg.mapping(b); !mapped && s.cfg.BrokerPorts.Port(b.ID) == port && (!found.Live || b.Live && view.Lists(b.ID)) {
			found = b
		}
	}
	return found
}

// movedSince reports whether a client that was shown the earlier plan, which may
// be nil, could take port for another broker's.
func (p *portPlan) movedSince(earlier *portPlan, port uint16, now time.Time) bool {
	if earlier == nil || earlier == p || now.Sub(p.made) > metadataMaxAge {
		return false
	}
	was, owned := earlier.owners[port]
	is, stillOwned := p.owners[port]
	return owned && stillOwned && was != is
}

// shortage names the brokers that the range has no room for, if there are any.
func (p *portPlan) shortage(ports PortRange) error {
	if len(p.unserved) == 0 {
		return nil
	}
	return fmt.Errorf("there are %d brokers and only %d broker-ports (%s), so brokers %v have no port: `zoneproxy check` suggests a range",
		len(p.placed), ports.Len(), ports, p.unserved)
}
