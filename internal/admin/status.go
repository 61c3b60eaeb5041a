package admin

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Status is what /api/status answers. Rates are over the last WindowSeconds,
// and an unknown zone is "".
type Status struct {
	Version       string    `json:"version"`
	Backend       string    `json:"backend"`
	Mode          string    `json:"mode"`
	ProxyZone     string    `json:"proxy_zone"`
	Started       time.Time `json:"started"`
	Now           time.Time `json:"now"`
	WindowSeconds float64   `json:"window_seconds"`
	PricePerGB    float64   `json:"price_per_gb"`

	// Ready is what /ready says, and ReadyError why not.
	Ready      bool   `json:"ready"`
	ReadyError string `json:"ready_error"`

	// Saved is net of the crossings that the proxy adds, so it can be negative. Estimated is the part of it that is not measured.
	Saved     Cost `json:"saved"`
	Estimated Cost `json:"estimated"`
	// Forecast is what Saved would be with the mode set to steer.
	Forecast Cost `json:"forecast"`
	// Remaining is known to cross, and Unknown may.
	Remaining Cost         `json:"remaining"`
	Unknown   Cost         `json:"unknown"`
	Reasons   []ReasonCost `json:"reasons"`
	Traffic   []Route      `json:"traffic"`
	History   []Point      `json:"history"`

	// Clients is one page of the ClientCount that match the query.
	Clients     []Client    `json:"clients"`
	ClientCount int         `json:"client_count"`
	Topics      []NamedBill `json:"topics"`
	Groups      []NamedBill `json:"groups"`
	Users       []NamedBill `json:"users"`

	Findings        []check.Finding   `json:"findings"`
	Brokers         []Broker          `json:"brokers"`
	Rules           []Rule            `json:"rules"`
	Overrides       []Override        `json:"overrides"`
	OpenConnections int               `json:"open_connections"`
	ZoneSources     map[string]uint64 `json:"zone_sources"`
	Events          map[string]uint64 `json:"events"`
	Failures        map[string]uint64 `json:"failures"`
	Closes          map[string]uint64 `json:"closes"`
	Reloads         Reloads           `json:"reloads"`

	// BrokerConnections are those that clients must leave in bypass.
	BrokerConnections int  `json:"broker_connections"`
	SafeToStop        bool `json:"safe_to_stop"`
}

// Broker is one broker, and the proxy's port for it.
type Broker struct {
	check.Broker
	Port uint16 `json:"port"`
	Live bool   `json:"live"`
}

// Rule is one zone's blocks, of which only the first few are listed.
type Rule struct {
	Zone string `json:"zone"`
	// Rack is Zone with aliases applied.
	Rack       string   `json:"rack"`
	Blocks     []string `json:"blocks"`
	BlockCount int      `json:"block_count"`
}

const maxListedBlocks = 8

// Override is a routing.Override as text.
type Override struct {
	ClientID  string `json:"client_id,omitempty"`
	Source    string `json:"source,omitempty"`
	User      string `json:"user,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Zone      string `json:"zone,omitempty"`
	Mode      string `json:"mode,omitempty"`
	Via       string `json:"via,omitempty"`
	LocalRack string `json:"local_rack,omitempty"`
}

func (s *Server) statusAt(now sample) Status {
	past := s.history.before(now)
	w := window{from: past[0], to: now, pricePerGB: s.opts.PricePerGB}
	bills := func(d proxy.Dimension) []NamedBill { return namedBills(now.By[d], s.opts.PricePerGB) }
	return Status{
		Version: s.opts.Version, Backend: backendName(&now.Snapshot), Mode: modeName(&now.Snapshot), ProxyZone: now.ProxyZone,
		Started: now.Started, Now: now.at, WindowSeconds: w.length().Seconds(), PricePerGB: s.opts.PricePerGB,
		Reasons: w.reasons(), Traffic: w.routes(), History: points(past), Clients: []Client{},
		Saved: w.costOf(netSaved), Remaining: w.costOf(knownRemaining),
		Estimated: w.costOf(func(s proxy.Savings) float64 { return float64(s.Estimated) }),
		Forecast:  w.costOf(func(s proxy.Savings) float64 { return float64(s.Forecast()) }),
		Unknown:   w.costOf(remainingFor(routing.NoZone)),
		Topics:    bills(proxy.ByTopic), Groups: bills(proxy.ByGroup), Users: bills(proxy.ByUser),
		Findings: findings(s.opts.Setup, &now.Snapshot, now.at), Brokers: brokers(now.Brokers),
		Rules: rules(&now.Settings.Policy), Overrides: overrides(now.Settings.Policy.Overrides),
		OpenConnections: now.OpenConnections,
		ZoneSources:     now.ZoneSources, Events: now.Events, Failures: now.Failures, Closes: now.Closes,
		Reloads: s.reloads.read(),

		BrokerConnections: now.BrokerConnections, SafeToStop: now.SafeToStop,
	}
}

func brokers(known []proxy.BrokerStatus) []Broker {
	list := []Broker{}
	for _, b := range known {
		list = append(list, Broker{check.Broker{ID: b.ID, Address: b.Address, Rack: b.Rack}, b.Port, b.Live})
	}
	slices.SortFunc(list, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

func findings(setup check.Setup, s *proxy.Snapshot, now time.Time) []check.Finding {
	var live []check.Broker
	for _, b := range brokers(s.Brokers) {
		if b.Live {
			live = append(live, b.Broker)
		}
	}
	// A client.id template is no named backend, and is checked like classic Kafka.
	backend, _ := routing.ParseBackend(s.Backend)
	return append(append([]check.Finding{}, check.Running(setup, s, now)...), check.Zones(s.Settings, backend, live)...)
}

func rules(policy *routing.Policy) []Rule {
	byZone := map[string]Rule{}
	for _, block := range policy.Rules.Blocks() {
		rule := byZone[block.Zone]
		rule.Zone, rule.Rack = block.Zone, policy.Rack(block.Zone)
		if rule.BlockCount++; rule.BlockCount <= maxListedBlocks {
			rule.Blocks = append(rule.Blocks, block.Prefix.String())
		}
		byZone[block.Zone] = rule
	}
	list := slices.AppendSeq([]Rule{}, maps.Values(byZone))
	slices.SortFunc(list, func(a, b Rule) int { return cmp.Compare(a.Zone, b.Zone) })
	return list
}

func overrides(set []routing.Override) []Override {
	list := make([]Override, len(set))
	for i, o := range set {
		list[i] = Override{ClientID: o.ClientID.String(), User: o.User.String(), Topic: o.Topic.String(), Zone: o.Zone, Mode: o.Mode.String(), Via: o.Via.String(), LocalRack: o.LocalRack}
		if o.Source.IsValid() {
			list[i].Source = o.Source.String()
		}
	}
	return list
}
