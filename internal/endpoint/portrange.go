package endpoint

import (
	"fmt"
	"slices"
)

// PortRange is inclusive. The zero value has no ports.
type PortRange struct{ First, Last uint16 }

// Len counts the ports.
func (r PortRange) Len() int {
	if r.First == 0 {
		return 0
	}
	return int(r.Last) - int(r.First) + 1
}

// Port gives the port that a broker has unless another has taken it: its node
// id modulo the range, which must not be empty.
func (r PortRange) Port(nodeID int32) uint16 {
	return r.First + uint16(uint32(nodeID)%uint32(r.Len()))
}

// Assign gives each broker a port of its own, until none is left. It depends only
// on the set of ids, so replicas agree. Lower ids choose first, so a broker that
// joins with the highest moves no other.
func (r PortRange) Assign(nodeIDs []int32) map[int32]uint16 {
	ids := slices.Compact(slices.Sorted(slices.Values(nodeIDs)))
	ids = ids[:min(len(ids), r.Len())]
	ports, taken := make(map[int32]uint16, len(ids)), make([]bool, r.Len())
	for _, id := range ids {
		slot := int(r.Port(id) - r.First)
		if taken[slot] {
			// The next ports are the next ids', and are likely to be wanted.
			slot = (slot + len(taken)/2) % len(taken)
		}
		for taken[slot] {
			slot = (slot + 1) % len(taken)
		}
		ports[id], taken[slot] = r.First+uint16(slot), true
	}
	return ports
}

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }
