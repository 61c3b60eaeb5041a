package diskless

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A layout is what a simulated cluster's controller knows.
type layout struct {
	brokers map[int32]*harness.Broker // those that Metadata lists
	leaving map[int32]bool
	topics  map[string]*simulatedTopic
	names   map[[16]byte]string
	// brokerSettings were set while the cluster ran.
	brokerSettings harness.Properties
}

type simulatedTopic struct {
	diskless   bool // as Inkless's setting says
	partitions []*placement
}

// A placement is where a partition lives.
type placement struct {
	replicas []int32
	owner    int32 // the real leader
	moving   bool  // to its owner, which has not opened it yet
	ends     []logEnd
}

// A logEnd is a high watermark, and when a fetch first saw it.
type logEnd struct {
	offset int64
	seen   time.Time
}

func (p *placement) sawEnd(offset int64) {
	if len(p.ends) == 0 || offset > p.ends[len(p.ends)-1].offset {
		p.ends = append(p.ends, logEnd{offset, time.Now()})
	}
}

// reached gives when the log was first seen to reach the offset, or the zero time.
func (p *placement) reached(offset int64) time.Time {
	i, _ := slices.BinarySearchFunc(p.ends, offset, func(e logEnd, offset int64) int { return cmp.Compare(e.offset, offset) })
	if offset <= 0 || i == len(p.ends) {
		return time.Time{}
	}
	return p.ends[i].seen
}

func newLayout() layout {
	return layout{
		brokers: map[int32]*harness.Broker{}, leaving: map[int32]bool{}, topics: map[string]*simulatedTopic{},
		names: map[[16]byte]string{}, brokerSettings: harness.Properties{},
	}
}

// live lists the brokers that are up and stay up, in order.
func (l *layout) live() []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.brokers)), func(id int32) bool { return l.leaving[id] })
}

// liveIn keeps those of the brokers that are live in the zone.
func (l *layout) liveIn(zone harness.Zone, brokers []int32) []int32 {
	return slices.DeleteFunc(l.liveAmong(brokers), func(id int32) bool { return l.brokers[id].Zone != zone })
}

func (l *layout) liveAmong(brokers []int32) []int32 {
	return slices.DeleteFunc(l.live(), func(id int32) bool { return !slices.Contains(brokers, id) })
}

func (l *layout) join(b *harness.Broker) { l.brokers[b.ID] = b }

// beginLeaving gives the broker's partitions to others, for good.
func (l *layout) beginLeaving(id int32) {
	l.leaving[id] = true
	for name, topic := range l.topics {
		for _, p := range topic.partitions {
			if p.owner == id {
				p.owner, p.moving = pick(name, l.liveAmong(p.replicas), l.live()), true
			}
		}
	}
}

func (l *layout) finishLeaving(id int32) {
	delete(l.brokers, id)
	delete(l.leaving, id)
	for _, topic := range l.topics {
		for _, p := range topic.partitions {
			p.moving = false
		}
	}
}

// place puts each partition's replicas on brokers that follow each other, and so in different zones.
func (l *layout) place(partitions int32, replicas int16) (assignment [][]int32) {
	live := l.live()
	for p := range int(partitions) {
		first := p % len(live)
		assignment = append(assignment, slices.Concat(live[first:], live[:first])[:replicas])
	}
	return assignment
}

// coordinator hashes over all brokers before the live ones, so that a stop moves only its own groups.
func (l *layout) coordinator(key string) int32 {
	return pick(key, l.liveAmong([]int32{pick(key, simulatedIDs())}), l.live())
}

// pick hashes the key over the first of the choices that has a broker, and gives -1 if none has.
func pick(key string, choices ...[]int32) int32 {
	for _, brokers := range choices {
		if len(brokers) > 0 {
			return brokers[crc32.ChecksumIEEE([]byte(key))%uint32(len(brokers))]
		}
	}
	return -1
}

func simulatedIDs() []int32 { return []int32{1, 2, 3, 4, 5, 6} }
