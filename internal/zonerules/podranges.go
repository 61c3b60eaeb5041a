package zonerules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// allocators are the network plugins that by default give pods addresses from pools of their own,
// with the marks that they leave on a node: a condition's reason, or the domain of an annotation.
var allocators = []struct {
	name  string
	marks []string
}{
	{"Calico", []string{"CalicoIsUp", "projectcalico.org"}},
	{"Cilium", []string{"CiliumIsUp", "network.cilium.io"}},
	{"Weave Net", []string{"WeaveIsUp"}},
}

// podRanges notes that rules were made from nodes' podCIDR, and which plugins those nodes run.
type podRanges struct {
	used          bool
	nodesByPlugin map[string][]string
}

func (p *podRanges) add(node entry) {
	if !p.used {
		*p = podRanges{used: true, nodesByPlugin: map[string][]string{}}
	}
	marks := map[string]bool{}
	for _, condition := range node.Status.Conditions {
		marks[condition.Reason] = true
	}
	for key := range node.Metadata.Annotations {
		domain, _, _ := strings.Cut(key, "/")
		marks[domain] = true
	}
	for _, plugin := range allocators {
		if slices.ContainsFunc(plugin.marks, func(mark string) bool { return marks[mark] }) {
			p.nodesByPlugin[plugin.name] = append(p.nodesByPlugin[plugin.name], node.Metadata.Name)
		}
	}
}

// warnings has one even where no plugin is seen: a node does not say how its plugin is set up, and not all leave a mark.
func (p podRanges) warnings() (warnings []string) {
	const remedy = "Check with `kubectl get pods -A -o wide` that pods' addresses lie in their node's range. If not, use no rules, and give each proxy its --zone"
	for _, plugin := range slices.Sorted(maps.Keys(p.nodesByPlugin)) {
		warnings = append(warnings, fmt.Sprintf("%s runs on %s. Its own IPAM ignores a node's podCIDR, so these rules may put pods in the wrong zone. %s",
			plugin, someOf(p.nodesByPlugin[plugin]), remedy))
	}
	if p.used && warnings == nil {
		warnings = append(warnings, "the rules trust each node's podCIDR, which a CNI with its own IPAM, such as Calico, ignores. "+remedy)
	}
	return warnings
}
