package zonerules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/internal/zonerules"
)

func TestPodRangesAreNotTrustedInSilence(t *testing.T) {
	node := func(name, podCIDR, annotation, reason string) string {
		return fmt.Sprintf(`{"kind":"Node","metadata":{"name":%q,"labels":{"topology.kubernetes.io/zone":"a"},"annotations":{%q:"x"}},"spec":{"podCIDR":%q},
			"status":{"addresses":[{"type":"InternalIP","address":"10.0.0.1"}],"conditions":[{"reason":"KubeletReady"},{"reason":%q}]}}`, name, annotation, podCIDR, reason)
	}
	const block = "10.244.0.0/24"
	for want, input := range map[string]string{
		"Calico runs on n1 and 1 more. Its own IPAM": node("n1", block, "projectcalico.org/IPv4Address", "") + node("n2", block, "", "CalicoIsUp"),
		"Cilium runs on n2.":                         node("n1", block, "", "") + node("n2", block, "", "CiliumIsUp"),
		"the rules trust each node's podCIDR":        node("n1", block, "node.alpha.kubernetes.io/ttl", "RouteCreated"),
		"the rules miss the pods":                    node("n1", "", "projectcalico.org/IPv4Address", "CalicoIsUp"),
	} {
		got, err := zonerules.Read(strings.NewReader(input), zonerules.Auto)
		if err != nil || len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], want) {
			t.Errorf("got %q and %v, want only the warning %q", got.Warnings, err, want)
		}
	}
}
