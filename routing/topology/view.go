package topology

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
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
	// LeaderSpoke is when the leader itself last said that it leads.
	LeaderSpoke time.Time

	heard time.Time
}

// TopicInfo is one topic of a Metadata response, with partitions by index.
type TopicInfo struct {
	Name       string
	ID         [16]byte
	Partitions []Partition
	// Heard is when a broker last described it.
	Heard time.Time
}

// View holds the leaders that a cluster shows to one zone tag. It keeps only
// the topics that are being read.
type View struct {
	topology *Topology
	listed   []int32
	topics   map[TopicKey]*Topic
}

// Topic is one watched topic.
type Topic struct {
	info     atomic.Pointer[TopicInfo]
	watchers int
	asked    map[int32]time.Time
}

// Info gives nil while the topic is unknown. The caller must not change it.
func (t *Topic) Info() *TopicInfo { return t.info.Load() }

// Topology gives the cluster that v is a view of.
func (v *View) Topology() *Topology { return v.topology }

// Watch keeps what Metadata says of a topic, until Unwatch. It gives nil past the limit.
func (v *View) Watch(key TopicKey) *Topic {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	t := v.topics[key]
	if t == nil {
		if v.topology.watched == maxWatchedTopics {
			return nil
		}
		t = &Topic{asked: map[int32]time.Time{}}
		v.topics[key] = t
		v.topology.watched++
	}
	t.watchers++
	return t
}

// Unwatch undoes one Watch.
func (v *View) Unwatch(key TopicKey) {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	t := v.topics[key]
	if t.watchers--; t.watchers == 0 {
		delete(v.topics, key)
		v.topology.watched--
	}
}

// ClaimRefresh lets one of all the connections to a broker ask it about a topic.
func (v *View) ClaimRefresh(t *Topic, broker int32, every time.Duration, now time.Time) bool {
	v.topology.mu.Lock()
	defer v.topology.mu.Unlock()
	due := now.Sub(t.asked[broker]) >= every
	if due {
		t.asked[broker] = now
	}
	return due
}

// entries gives the topic as watched by name and by id. Either may be nil.
func (v *View) entries(name string, id [16]byte) [2]*Topic {
	return [2]*Topic{v.topics[TopicKey{Name: name}], v.topics[TopicKey{ID: id}]}
}

// WatchesAny reports whether any topic is being read.
func (v *View) WatchesAny() bool {
	v.topology.mu.RLock()
	defer v.topology.mu.RUnlock()
	return len(v.topics) > 0
}

// Watches reports whether LearnTopic would keep anything of this topic.
func (v *View) Watches(name string, id [16]byte) bool {
	v.topology.mu.RLock()
	defer v.topology.mu.RUnlock()
	return v.entries(name, id) != [2]*Topic{}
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
	said.Partitions, said.Heard = merged, now
	return &said
}

func mergePartition(old, said Partition, from int32, now time.Time) Partition {
	said.heard = now
	if said.Leader == from && from != NoBrokerID {
		said.LeaderSpoke = now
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
	said.LeaderSpoke = old.LeaderSpoke
	leaderFresh := now.Sub(old.LeaderSpoke) < leaderWordLasts
	said.ISR = slices.DeleteFunc(slices.Clone(said.ISR), func(id int32) bool {
		return (leaderFresh || id == from || from == NoBrokerID) && !slices.Contains(old.ISR, id)
	})
	return said
}
