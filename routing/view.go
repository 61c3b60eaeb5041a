package routing

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// refreshEvery bounds both the cost of refreshing and the delay of a return.
	refreshEvery = 3 * time.Second
	// leaderWordLasts is how long other brokers cannot add to a leader's ISR.
	leaderWordLasts = 10 * time.Second
	// epochLasts is how long a high epoch stands unconfirmed. Without topic ids,
	// only this shows that a topic was made anew and counts from zero.
	epochLasts = 30 * time.Second
	// maxWatchedTopics bounds what clients' topic names can make a Topology hold.
	maxWatchedTopics = 200_000
)

// TopicKey names a topic as a Fetch does: by Name, or else by ID.
type TopicKey struct {
	Name string
	ID   [16]byte
}

// Partition is where one partition lives.
type Partition struct {
	Leader, Epoch int32
	Replicas, ISR []int32

	heard, leaderSpoke time.Time
}

// TopicInfo is one topic of a Metadata response, with partitions by index.
type TopicInfo struct {
	Name       string
	ID         [16]byte
	Partitions []Partition
}

// View holds the leaders that a cluster shows to one zone tag. It keeps only
// the topics that a Consumer is reading.
type View struct {
	topology *Topology
	listed   []int32
	topics   map[TopicKey]*topic
}

type topic struct {
	// info is nil while the topic is unknown, and is replaced, never changed.
	info     atomic.Pointer[TopicInfo]
	watchers int
	asked    map[int32]time.Time
}

func (v *View) watch(key TopicKey) *topic {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	t := v.topics[key]
	if t == nil {
		if v.topology.watched == maxWatchedTopics {
			return nil
		}
		t = &topic{asked: map[int32]time.Time{}}
		v.topics[key] = t
		v.topology.watched++
	}
	t.watchers++
	return t
}

func (v *View) unwatch(key TopicKey) {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	t := v.topics[key]
	if t.watchers--; t.watchers == 0 {
		delete(v.topics, key)
		v.topology.watched--
	}
}

// claimRefresh lets one of all the connections to a broker ask it about a topic.
func (v *View) claimRefresh(t *topic, broker int32, every time.Duration, now time.Time) bool {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	due := now.Sub(t.asked[broker]) >= every
	if due {
		t.asked[broker] = now
	}
	return due
}

// entries gives the topic as watched by name and by id. Either may be nil.
func (v *View) entries(name string, id [16]byte) [2]*topic {
	return [2]*topic{v.topics[TopicKey{Name: name}], v.topics[TopicKey{ID: id}]}
}

// Watches reports whether LearnTopic would keep anything of this topic.
func (v *View) Watches(name string, id [16]byte) bool {
	v.topology.mu.RLock()
	defer v.topology.mu.RUnlock()
	return v.entries(name, id) != [2]*topic{}
}

// LearnTopic takes what broker from said of a topic, and owns its slices from then on.
func (v *View) LearnTopic(from int32, said TopicInfo, now time.Time) {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	for _, t := range v.entries(said.Name, said.ID) {
		if t != nil {
			t.info.Store(mergeTopic(t.info.Load(), said, from, now))
		}
	}
}

func mergeTopic(old *TopicInfo, said TopicInfo, from int32, now time.Time) *TopicInfo {
	var noID [16]byte
	if old == nil || old.ID != said.ID && old.ID != noID && said.ID != noID {
		old = &TopicInfo{}
	}
	if said.ID == noID {
		said.ID = old.ID
	}
	merged := make([]Partition, max(len(old.Partitions), len(said.Partitions)))
	copy(merged, old.Partitions)
	for i, p := range said.Partitions {
		merged[i] = mergePartition(merged[i], p, from, now)
	}
	said.Partitions = merged
	return &said
}

func mergePartition(old, said Partition, from int32, now time.Time) Partition {
	said.heard = now
	if said.Leader == from && from != NoBrokerID {
		said.leaderSpoke = now
	}
	switch {
	case now.Sub(old.heard) > epochLasts || said.Epoch > old.Epoch:
		return said
	case said.Epoch < old.Epoch:
		return old
	case said.Leader == from || said.Leader != old.Leader:
		return said
	}
	// The ISR changes within an epoch. Any broker may shrink it, but a lagging
	// one must not undo the leader's word, and none vouches for itself.
	said.leaderSpoke = old.leaderSpoke
	leaderFresh := now.Sub(old.leaderSpoke) < leaderWordLasts
	said.ISR = slices.DeleteFunc(slices.Clone(said.ISR), func(id int32) bool {
		return (leaderFresh || id == from || from == NoBrokerID) && !slices.Contains(old.ISR, id)
	})
	return said
}
