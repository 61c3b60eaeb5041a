// Package check finds the settings that would cost money or fail silently, by
// holding a proxy's configuration against the cluster behind it.
//
//	cluster, err := check.Survey(ctx, brokerConn, redial)
//	findings := check.Run(check.Setup{Proxy: cfg}, cluster)
package check

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

// Severity says how sure a finding is to do harm.
type Severity string

// The severities.
const (
	// Error: the proxy will not do what the settings ask.
	Error Severity = "error"
	// Warning: a cost or a risk, which may be known and accepted.
	Warning Severity = "warning"
)

// Code names a kind of finding. Scripts may rely on it.
type Code string

// The codes.
const (
	ShadowedBlock     Code = "shadowed_block"
	NoZoneSource      Code = "no_zone_source"
	CrossesTwice      Code = "crosses_twice"
	PortCollision     Code = "port_collision"
	FewBrokerPorts    Code = "few_broker_ports"
	ZoneMatchesNoRack Code = "zone_matches_no_rack"
	ZoneWithoutBroker Code = "zone_without_broker"
	BrokerWithoutRack Code = "broker_without_rack"
	SingleZone        Code = "single_zone"
	UnbalancedZones   Code = "unbalanced_zones"
	NoReplicaInZone   Code = "no_replica_in_zone"
	WrongBackend      Code = "wrong_backend"
	NoFollowerReads   Code = "no_follower_reads"
	KeylessTopics     Code = "keyless_topics"
	DoubtfulSetting   Code = "doubtful_setting"

	CertificateNames       Code = "certificate_names"
	CertificateExpiry      Code = "certificate_expiry"
	MappingMatchesNoBroker Code = "mapping_matches_no_broker"
)

// Codes lists every Code.
func Codes() []Code {
	return []Code{
		ShadowedBlock, NoZoneSource, CrossesTwice, PortCollision, FewBrokerPorts, ZoneMatchesNoRack, ZoneWithoutBroker, BrokerWithoutRack,
		SingleZone, UnbalancedZones, NoReplicaInZone, WrongBackend, NoFollowerReads, KeylessTopics, DoubtfulSetting,
		CertificateNames, CertificateExpiry, MappingMatchesNoBroker,
	}
}

// Finding is one problem and what to do about it.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     Code     `json:"code"`
	Problem  string   `json:"problem"`
	Fix      string   `json:"fix"`
}

// Setup is the configuration under check.
type Setup struct {
	Proxy proxy.Config
	// HTTPListen is the address of metrics and health, if they are served.
	HTTPListen string
	// Certificate, unless nil, gives the one that the listener serves now.
	Certificate func() *x509.Certificate
	// Warnings are those that loading the settings gave.
	Warnings []string
}

// Run gives the findings, errors first. With a nil cluster it checks the setup alone.
func Run(setup Setup, cluster *Cluster) []Finding {
	cfg := setup.Proxy
	var brokers []Broker
	if cluster != nil {
		brokers = cluster.Brokers
	}
	findings := slices.Concat(Zones(cfg.Settings, cfg.Backend, brokers), zoneSources(cfg), gateway(cfg), listenPorts(setup),
		certificate(setup, brokers, time.Now()), mappings(cfg, brokers))
	for _, warning := range setup.Warnings {
		// A shadowed block has a finding of its own.
		if !strings.Contains(warning, "shadowed") {
			findings = append(findings, Finding{Warning, DoubtfulSetting, warning, "Change the setting, unless this is meant. The server logs the same warning."})
		}
	}
	if cluster != nil {
		findings = slices.Concat(findings, brokerPorts(cfg, brokers), backend(cfg, cluster), replicas(cfg, cluster), keyless(cfg, cluster))
	}
	return errorsFirst(findings)
}

func errorsFirst(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return findings
}

// some lists the first few items.
func some[T string | int32](items []T) string {
	const shown = 5
	texts := make([]string, 0, shown)
	for _, item := range items[:min(len(items), shown)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if more := len(items) - shown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(texts, ", "), more)
	}
	return strings.Join(texts, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
