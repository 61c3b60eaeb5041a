package session

import (
	"cmp"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// advertise replaces a broker's real address with the one that this client must dial.
func (s *Session) advertise(who *identity, id int32, host *string, port *int32) {
	if *host != "" && who.Mode != routing.Bypass {
		*host, *port = s.endpointOf(who, topology.Broker{ID: id, Host: *host, Port: *port})
	}
}

func (s *Session) endpointOf(who *identity, b topology.Broker) (string, int32) {
	host, port, err := s.shared.Plan().Address(b, s.origin.Dialled.Port())
	if err != nil {
		s.shared.Report(ending.Failure{Cause: ending.PortCollision, Err: err})
	}
	if host == "" {
		spareZone := ""
		if racks := who.Brokers.LiveRacks(); s.shared.Layout.ByName && len(racks) > 0 {
			// The dialled name has no {id}, so any zone's name is better.
			spareZone = racks[0]
		}
		host = cmp.Or(who.settings.Names.Host(b.ID, who.Zone, spareZone), clip(s.origin.ServerName))
	}
	if host == "" {
		host = s.origin.Dialled.Addr().String()
	}
	return host, int32(port)
}
