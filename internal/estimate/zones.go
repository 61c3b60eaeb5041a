package estimate

import (
	"maps"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// zones knows where the brokers are.
type zones struct {
	racks map[int32]string
	names []string
}

func newZones(racks map[int32]string) zones {
	names := slices.Compact(slices.Sorted(maps.Values(racks)))
	return zones{racks, slices.DeleteFunc(names, func(name string) bool { return name == "" })}
}

// crossing is the share of the bytes between two zones that cross. An unknown
// zone is as likely to be any of the brokers' as any other.
func (z zones) crossing(from, to string) bounds {
	switch {
	case from == "" || to == "":
		return bounds{0, 1 - 1/float64(max(len(z.names), 1)), 1}
	case from == to:
		return exactly(0)
	}
	return exactly(1)
}

// serves reports whether a partition has an in-sync replica in a zone.
func (z zones) serves(p *watch.Partition, zone string) bool {
	return zone != "" && slices.ContainsFunc(p.InSync, func(broker int32) bool { return z.racks[broker] == zone })
}
