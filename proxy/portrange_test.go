package proxy_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zoneproxy/zoneproxy/proxy"
)

var defaultPorts = proxy.PortRange{First: 19000, Last: 19046}

func TestBrokersWhoseIdsCollideGetFreePorts(t *testing.T) {
	t.Parallel()
	joined := defaultPorts.Assign([]int32{48, 1, 2, 3})
	equal(t, "1, 2, 3 and 48", maps.Equal(joined, map[int32]uint16{1: 19001, 2: 19002, 3: 19003, 48: 19024}), true)

	var ids []int32
	for i := range int32(30) {
		ids = append(ids, 100*(1+i/10)+i%10)
	}
	ports := defaultPorts.Assign(ids)
	equal(t, "distinct ports", len(slices.Compact(slices.Sorted(maps.Values(ports)))), 30)
	moved := slices.DeleteFunc(ids, func(id int32) bool { return ports[id] == defaultPorts.Port(id) })
	equalLists(t, "brokers off their usual port", moved, 200, 201, 202, 203, 300, 301, 302, 303)
}

func TestJoiningWithTheHighestIdMovesNoPort(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var ids []int32
		var before map[int32]uint16
		for id := int32(0); len(ids) < defaultPorts.Len()+2; {
			id += 1 + rng.Int32N(100)
			ids = append(ids, id)
			rng.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
			after := defaultPorts.Assign(ids)
			used := slices.Compact(slices.Sorted(maps.Values(after)))
			equal(t, "distinct ports", len(used), min(len(ids), defaultPorts.Len()))
			equal(t, "within the range", used[0] >= defaultPorts.First && used[len(used)-1] <= defaultPorts.Last, true)
			for earlier, port := range before {
				equal(t, "an earlier broker's port", after[earlier], port)
			}
			before = after
		}
	}
}
