package check

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// A certificate is about to expire in the last fifth of its life, by when a tool would have renewed it, and no sooner than longestNotice.
const longestNotice = 21 * 24 * time.Hour

func certificate(setup Setup, brokers []Broker, now time.Time) []Finding {
	if setup.Certificate == nil {
		return nil
	}
	leaf := setup.Certificate()
	findings := expiry(leaf, now)
	lacking := slices.DeleteFunc(advertisedHosts(setup.Proxy, brokers), func(host string) bool { return leaf.VerifyHostname(host) == nil })
	if len(lacking) == 0 {
		return findings
	}
	has := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		has = append(has, ip.String())
	}
	return append(findings, Finding{Error, CertificateNames,
		fmt.Sprintf("Clients are told to dial %s, which the listener's certificate lacks, so those that verify names cannot connect. It has %s.",
			some(lacking), cmp.Or(some(has), "no subject alternative name")),
		"Issue it again with those names, or advertise the ones that it has."})
}

func expiry(leaf *x509.Certificate, now time.Time) []Finding {
	const renew = "Renew it. The proxy reloads its files."
	end := leaf.NotAfter.UTC().Format(time.RFC3339)
	switch {
	case now.Before(leaf.NotBefore):
		return []Finding{{Error, CertificateExpiry, "The listener's certificate is not valid until " + leaf.NotBefore.UTC().Format(time.RFC3339) + ".",
			"Check this machine's clock and the issuer's."}}
	case now.After(leaf.NotAfter):
		return []Finding{{Error, CertificateExpiry, "The listener's certificate expired at " + end + ".", renew}}
	case leaf.NotAfter.Sub(now) < min(leaf.NotAfter.Sub(leaf.NotBefore)/5, longestNotice):
		return []Finding{{Warning, CertificateExpiry, "The listener's certificate expires at " + end + ".", renew}}
	}
	return nil
}

// advertisedHosts lists those that lead to this proxy. With no brokers, it leaves out any that need a node id.
func advertisedHosts(cfg proxy.Config, brokers []Broker) (hosts []string) {
	settings := cfg.Settings
	named := namedZones(&settings.Policy)
	zones := slices.Collect(maps.Keys(named))
	if len(zones) == 0 {
		// Only clients name zones, and any rack is one.
		zones = slices.Collect(maps.Keys(byRack(brokers)))
	}
	zones = slices.AppendSeq(append(zones, ""), maps.Keys(settings.AdvertiseByZone))
	names := endpoint.NewNames(settings.Advertise, settings.AdvertiseByZone, nil)

	ownHost := map[string]bool{}
	for _, m := range cfg.Mappings {
		host, _ := m.Advertised()
		ownHost[m.Broker] = host != ""
		if m.Listen != "" {
			hosts = append(hosts, host)
		}
	}
	for _, zone := range zones {
		if len(brokers) == 0 && !names.NeedsID(zone) {
			hosts = append(hosts, names.Host(0, zone, ""))
		}
		for _, b := range brokers {
			if !ownHost[b.Address] {
				hosts = append(hosts, names.Host(b.ID, zone, ""))
			}
		}
	}
	slices.Sort(hosts)
	// With no host, a client keeps the one that it dialled.
	return slices.DeleteFunc(slices.Compact(hosts), func(host string) bool { return host == "" })
}
