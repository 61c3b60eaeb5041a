package estimate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// reassign gives the zone that would read each partition once the proxy has told
// the assignor the members' racks. It leaves out topics where racks change nothing,
// and a group in which some member cannot be given one.
func (z zones) reassign(rs readers) map[*watch.Partition]string {
	if slices.ContainsFunc(rs.all, func(r *reader) bool { return r.Zone == "" || r.OptedOut || !r.TellsRack }) {
		return nil
	}
	reassigned := map[*watch.Partition]string{}
	for _, b := range rs.bundles() {
		if !z.servesOwners(b) {
			z.deal(b, rs.all, reassigned)
		}
	}
	return reassigned
}

// bundle is topics whose partitions of one index stay with one member, as joins need.
type bundle struct {
	topics []*watch.Topic
	owners []*reader
}

// bundles leaves out a topic that is not wholly assigned.
func (rs readers) bundles() []*bundle {
	topics, rank := map[*watch.Topic]bool{}, map[*reader]int{}
	for i, r := range rs.all {
		rank[r] = i
		for _, p := range r.Partitions {
			topics[p.Topic] = true
		}
	}
	byOwners := map[string]*bundle{}
	for topic := range topics {
		owners, ranks := make([]*reader, len(topic.Partitions)), make([]int, len(topic.Partitions))
		for i := range owners {
			owners[i] = rs.owners[topic.Partitions[int32(i)]]
			ranks[i] = rank[owners[i]]
		}
		if slices.Contains(owners, nil) {
			continue
		}
		key := fmt.Sprint(ranks)
		if byOwners[key] == nil {
			byOwners[key] = &bundle{owners: owners}
		}
		byOwners[key].topics = append(byOwners[key].topics, topic)
	}
	return slices.Collect(maps.Values(byOwners))
}

func (z zones) servesAll(b *bundle, index int, zone string) bool {
	return !slices.ContainsFunc(b.topics, func(t *watch.Topic) bool { return !z.serves(t.Partitions[int32(index)], zone) })
}

func (z zones) servesOwners(b *bundle) bool {
	for index, owner := range b.owners {
		if !z.servesAll(b, index, owner.Zone) {
			return false
		}
	}
	return true
}

// deal acts as Java's RangeAssignor: each partition goes to the first member with
// room that can read it locally, and the rest to whoever has room. A member has
// room for as many as it holds now.
func (z zones) deal(b *bundle, members []*reader, reassigned map[*watch.Partition]string) {
	room := map[*reader]int{}
	for _, owner := range b.owners {
		room[owner]++
	}
	dealt := make([]bool, len(b.owners))
	for _, onlyLocal := range []bool{true, false} {
		for index := range b.owners {
			takes := func(r *reader) bool { return room[r] > 0 && (!onlyLocal || z.servesAll(b, index, r.Zone)) }
			taker := slices.IndexFunc(members, takes)
			if dealt[index] || taker < 0 {
				continue
			}
			dealt[index] = true
			room[members[taker]]--
			for _, topic := range b.topics {
				reassigned[topic.Partitions[int32(index)]] = members[taker].Zone
			}
		}
	}
}
