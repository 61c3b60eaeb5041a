package proxy

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zoneproxy/zoneproxy/routing"
)

// maxNameForms bounds the advertised names that stay valid across reloads.
const maxNameForms = 64

// settings is Settings made ready for use.
type settings struct {
	Settings
	hostByRack map[string]string
	// nameForms match every broker name ever advertised, since clients keep them.
	nameForms []*regexp.Regexp
}

func compileSettings(given Settings, previous *settings) *settings {
	s := &settings{Settings: given, hostByRack: map[string]string{}}
	hosts := []string{given.Advertise}
	for zone, host := range given.AdvertiseByZone {
		s.hostByRack[given.Policy.Rack(zone)] = host
		hosts = append(hosts, host)
	}
	variables := strings.NewReplacer(`\{id\}`, `(\d+)`, `\{zone\}`, `.+`)
	for _, host := range hosts {
		if strings.Contains(host, "{id}") {
			s.addNameForm(regexp.MustCompile(`(?i)^` + variables.Replace(regexp.QuoteMeta(strings.ToValidUTF8(host, ""))) + `$`))
		}
	}
	if previous != nil {
		for _, form := range previous.nameForms[:min(len(previous.nameForms), maxNameForms)] {
			s.addNameForm(form)
		}
	}
	return s
}

func (s *settings) addNameForm(form *regexp.Regexp) {
	if !slices.ContainsFunc(s.nameForms, func(f *regexp.Regexp) bool { return f.String() == form.String() }) {
		s.nameForms = append(s.nameForms, form)
	}
}

// brokerNamed finds the node id in a TLS server name.
func (s *settings) brokerNamed(serverName string) (int32, bool) {
	for _, form := range s.nameForms {
		if m := form.FindStringSubmatch(serverName); m != nil {
			id, err := strconv.ParseInt(m[1], 10, 32)
			return int32(id), err == nil
		}
	}
	return 0, false
}

// advertise replaces a broker's real address with the one that this client must dial.
func (c *conn) advertise(who *identity, id int32, host *string, port *int32) {
	if *host != "" && who.Mode != routing.Bypass {
		c.advertiseProxy(who, id, host, port)
	}
}

func (c *conn) advertiseProxy(who *identity, id int32, host *string, port *int32) {
	cfg := &c.server.cfg
	broker := routing.Broker{ID: id, Host: *host, Port: *port}
	if m, ok := cfg.mapping(broker); ok {
		mappedHost, mappedPort, _ := splitHostPort(cmp.Or(m.Advertise, m.Listen))
		if addr, err := netip.ParseAddr(mappedHost); mappedHost == "" || err == nil && addr.IsUnspecified() {
			mappedHost = c.advertisedHost(who, id)
		}
		*host, *port = mappedHost, int32(mappedPort)
		return
	}
	if cfg.SNIRouting {
		*host, *port = c.advertisedHost(who, id), int32(c.dialled.Port())
		return
	}
	// Port 0 refuses every dial: the other brokers stay usable, and no write can reach the wrong one.
	*host, *port = c.advertisedHost(who, id), int32(c.server.portOf(id))
	if cfg.BrokerPorts.Len() == 0 {
		c.server.report(failf(CausePortCollision, "broker %d at %s has no mapping: add one, or set broker-ports", id, broker.Address()))
	} else if *port == 0 {
		c.server.report(failf(CausePortCollision, "broker-ports %s has no room for broker %d: `zoneproxy check` suggests a range", cfg.BrokerPorts, id))
	}
}

func (c *conn) advertisedHost(who *identity, id int32) string {
	template, zone := cmp.Or(who.settings.hostByRack[who.Zone], who.settings.Advertise), who.Zone
	if racks := who.Brokers.LiveRacks(); zone == "" && c.server.cfg.SNIRouting && len(racks) > 0 {
		// The dialled name has no {id}, so any zone's name is better.
		zone = racks[0]
	}
	if template == "" || zone == "" && strings.Contains(template, "{zone}") {
		return cmp.Or(clip(c.serverName), c.dialled.Addr().String())
	}
	return strings.ReplaceAll(strings.ReplaceAll(template, "{zone}", zone), "{id}", strconv.Itoa(int(id)))
}

func (c *Config) mapping(b routing.Broker) (Mapping, bool) {
	for _, m := range c.Mappings {
		if m.Broker == b.Address() {
			return m, true
		}
	}
	return Mapping{}, false
}

func splitHostPort(address string) (string, uint16, error) {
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
