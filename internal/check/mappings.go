package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/zoneproxy/zoneproxy/proxy"
)

// mappings looks for one whose broker is not written as the cluster gives it.
func mappings(cfg proxy.Config, brokers []Broker) (findings []Finding) {
	if len(brokers) == 0 {
		return nil
	}
	var addresses []string
	for _, b := range brokers {
		addresses = append(addresses, b.Address)
	}
	unmatched := func(setting, address, effect string) {
		if slices.Contains(addresses, address) {
			return
		}
		nearest := slices.MinFunc(addresses, func(a, b string) int {
			return cmp.Compare(levenshtein.ComputeDistance(a, address), levenshtein.ComputeDistance(b, address))
		})
		findings = append(findings, Finding{Warning, MappingMatchesNoBroker,
			fmt.Sprintf("No broker advertises %s, so its --%s %s. The brokers are %s.", address, setting, effect, some(addresses)),
			fmt.Sprintf("Write the address as the broker gives it, such as %s, or remove the mapping if that broker is gone.", nearest)})
	}
	for _, m := range cfg.Mappings {
		if m.Listen == "" {
			unmatched("external-server-mapping", m.Broker, "does nothing")
		} else {
			unmatched("bootstrap-server-mapping", m.Broker, "serves only to bootstrap")
		}
	}
	for _, address := range slices.Sorted(maps.Keys(cfg.DialMappings)) {
		if !slices.Contains(cfg.Seeds(), address) {
			unmatched("dial-address-mapping", address, "does nothing")
		}
	}
	return findings
}
