package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// longestLag is how long a broker may take to catch up with a partition's owner.
const longestLag = 30 * time.Second

// Lag covers for a broker that serves a late copy of its partitions, as AutoMQ's do for other zones.
// It answers OFFSET_OUT_OF_RANGE to a consumer that comes from a broker that is further on, and the
// consumer would reset. So the error is hidden until it is known to be true.
// The zero value is ready for one connection. It is not safe for concurrent use.
type Lag struct {
	topics     map[topology.TopicKey]LagTopic
	partitions int
	masked     bool
}

// LagTopic is one topic of a Lag. Past the limits it is nil, and nothing is hidden.
type LagTopic map[int32]*lagPartition

type lagPartition struct {
	offset int64
	// refused is when the broker began to refuse offset, and logStart what it has since said of its log.
	refused  time.Time
	asked    bool
	logStart int64
}

// Topic finds a topic that a request or a response names.
func (l *Lag) Topic(name []byte, id [16]byte) LagTopic {
	t := l.topics[topology.TopicKey{Name: string(name), ID: id}]
	if t == nil && len(l.topics) < maxTopicsPerConsumer && len(name) <= maxTopicNameBytes {
		if t = (LagTopic{}); l.topics == nil {
			l.topics = map[topology.TopicKey]LagTopic{}
		}
		l.topics[topology.TopicKey{Name: string(name), ID: id}] = t
	}
	return t
}

// Reads notes the offset at which a request reads a partition.
func (l *Lag) Reads(t LagTopic, index int32, offset int64) {
	switch p := t[index]; {
	case p != nil && p.offset != offset:
		*p = lagPartition{offset: offset}
	case p == nil && t != nil && l.partitions < maxPartitionsPerConsumer:
		t[index] = &lagPartition{offset: offset}
		l.partitions++
	}
}

// Judge gives the error to show for the one that the broker gave.
func (l *Lag) Judge(t LagTopic, index int32, code int16, now time.Time) int16 {
	p := t[index]
	if p == nil {
		return code
	}
	if code == errOffsetOutOfRange && p.refused.IsZero() {
		p.refused = now
	}
	if code != errOffsetOutOfRange || p.offset < p.logStart || now.Sub(p.refused) > longestLag {
		*p = lagPartition{offset: p.offset}
		return code
	}
	l.masked = true
	return 0
}

// Plan gives how long to hold the next request back, and the partitions whose log start to ask for.
func (l *Lag) Plan() (pause time.Duration, ask map[topology.TopicKey][]int32) {
	if !l.masked {
		return 0, nil
	}
	l.masked, ask = false, map[topology.TopicKey][]int32{}
	for key, t := range l.topics {
		for index, p := range t {
			if !p.refused.IsZero() && !p.asked {
				p.asked, ask[key] = true, append(ask[key], index)
			}
		}
	}
	return maskPause, ask
}

// LearnLogStart takes an answer to Plan. An offset before it has been deleted, which no wait will mend.
func (l *Lag) LearnLogStart(topic topology.TopicKey, index int32, offset int64) {
	if p := l.topics[topic][index]; p != nil && p.asked {
		p.logStart = offset
	}
}
