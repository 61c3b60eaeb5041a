package wire

import (
	"bytes"
	"encoding/binary"
)

// leastPadding is what a tag with no value takes.
const leastPadding = 2

// FetchMerger makes the response to a whole Fetch from the answer to one FetchPart, and shows the other
// partitions as empty. Some clients keep only a topic's last entry, so each topic's go into the one that the answer has.
// The zero value is ready, and keeps its memory between responses.
type FetchMerger struct {
	version       int16
	correlationID int32
	topics        []mergedTopic
	// answered counts the partitions of the answer, and blanks the others.
	answered, blanks int
	// written holds the pieces that the response has besides the answer's own bytes.
	written []byte
}

type mergedTopic struct {
	*Topic
	inAnswer bool
	// blanks holds count empty partitions, and reads their places among all of the response's.
	blanks []byte
	reads  []int32
	count  int
}

// Begin starts a response.
func (m *FetchMerger) Begin(version int16, correlationID int32) {
	m.version, m.correlationID, m.topics, m.answered, m.blanks, m.written = version, correlationID, m.topics[:0], 0, 0, m.written[:0]
}

// topic takes the topics by numbers that each first come in order, from zero.
func (m *FetchMerger) topic(number int, t *Topic) *mergedTopic {
	if number == len(m.topics) {
		if number == cap(m.topics) {
			m.topics = append(m.topics, mergedTopic{})
		}
		m.topics = m.topics[:number+1]
		m.topics[number] = mergedTopic{Topic: t, blanks: m.topics[number].blanks[:0], reads: m.topics[number].reads[:0]}
	}
	return &m.topics[number]
}

// Expect notes a partition that the answer has.
func (m *FetchMerger) Expect(topicNumber int, t *Topic) {
	m.topic(topicNumber, t).inAnswer = true
	m.answered++
}

// Blank adds a partition with no records.
func (m *FetchMerger) Blank(topicNumber int, t *Topic, p FetchPartition) {
	merged, flexible := m.topic(topicNumber, t), m.version >= 12
	b := appendInt64(appendInt64(append(appendInt32(merged.blanks, p.Index), 0, 0), p.HighWatermark), p.LastStable)
	if m.version >= 5 {
		b = appendInt64(b, p.LogStart)
	}
	b = appendLength(b, 0, flexible) // aborted transactions
	if m.version >= FetchHintsVersion {
		b = appendInt32(b, -1)
	}
	merged.blanks, merged.reads = appendTags(appendLength(b, 0, flexible), flexible), append(merged.reads, int32(m.blanks))
	merged.count++
	m.blanks++
}

func emptyPartitionBytes(version int16) int {
	switch {
	case version >= 12:
		return 37
	case version >= FetchHintsVersion:
		return 42
	case version >= 5:
		return 38
	}
	return 30
}

// appendHead leaves the frame's length at zero. The client is given no session.
func (m *FetchMerger) appendHead(dst []byte, throttleMillis int32, topics int) []byte {
	flexible := m.version >= 12
	dst = appendInt32(appendTags(appendInt32(appendInt32(dst, 0), m.correlationID), flexible), throttleMillis)
	if m.version >= 7 {
		dst = appendInt32(append(dst, 0, 0), 0)
	}
	return appendLength(dst, topics, flexible)
}

// appendOthers encodes the topics that the answer lacks.
func (m *FetchMerger) appendOthers(dst []byte) (_ []byte, count int) {
	flexible := m.version >= 12
	for i := range m.topics {
		if t := &m.topics[i]; !t.inAnswer {
			dst = appendLength(appendTopic(dst, t.Topic, m.version >= 13, flexible), t.count, flexible)
			dst, count = appendTags(append(dst, t.blanks...), flexible), count+1
		}
	}
	return dst, count
}

// Empty gives the frame of a response in which every partition is Blank. It is good until the next Begin.
func (m *FetchMerger) Empty() []byte {
	frame, _ := m.appendOthers(m.appendHead(m.written, 0, len(m.topics)))
	m.written = appendTags(frame, m.version >= 12)
	binary.BigEndian.PutUint32(m.written, uint32(len(m.written)-4))
	return m.written
}

// write keeps what encode appends until the next Begin.
func (m *FetchMerger) write(encode func([]byte) []byte) []byte {
	start := len(m.written)
	m.written = encode(m.written)
	return m.written[start:]
}

// Pass passes the rest of an answer whose head is held, and calls back as FetchResponseRest does. Its length
// follows from the request, so records still stream. An answer that is not to that request fails the Stream.
func (m *FetchMerger) Pass(s *Stream, head FetchResponse, topic func(Topic), partition func(FetchPartition) FetchAnswer) {
	flexible, otherTopics := m.version >= 12, 0
	others := m.write(func(b []byte) []byte { b, otherTopics = m.appendOthers(b); return b })
	topics, spare := s.length(flexible), m.spareBytes()
	newHead := m.write(func(b []byte) []byte { return m.appendHead(b, head.ThrottleMillis, topics+otherTopics) })
	size := len(newHead) - 4 + s.left + len(others) + spare + m.answered*(emptyPartitionBytes(m.version)-emptyPartitionBytes(head.version))
	for i := range m.topics {
		if m.topics[i].inAnswer {
			size += len(m.topics[i].blanks)
		}
	}
	binary.BigEndian.PutUint32(newHead, uint32(size))
	replaceLast(s, 0, newHead)

	for last := 0; s.more(&topics); {
		t := readTopic(s, m.version >= 13, flexible)
		if last = m.find(t, last); s.err != nil || last < 0 {
			s.fail(ErrMalformed)
			return
		}
		topic(t)
		merged, countAt := &m.topics[last], s.offset()
		count := s.length(flexible)
		if m.answered -= count; m.answered < 0 {
			s.fail(ErrMalformed)
			return
		}
		if merged.count > 0 {
			sum := m.write(func(b []byte) []byte { return appendLength(b, count+merged.count, flexible) })
			spare -= len(sum) - (s.offset() - countAt)
			replaceLast(s, countAt, sum)
		}
		passFetchPartitions(s, head.version, m.version, count, partition)
		s.Pass(0)
		if merged.count > 0 {
			s.Emit(merged.blanks)
			merged.count = 0
		}
		s.Tags(flexible)
	}
	m.finish(s, others, spare)
}

// spareBytes is room for counts that blanks make longer, which only the answer's topics will tell.
func (m *FetchMerger) spareBytes() int {
	const largestShortCount = 126
	if m.version < 12 || m.blanks == 0 || m.answered+m.blanks <= largestShortCount {
		return 0
	}
	return leastPadding + (binary.MaxVarintLen32-1)*len(m.topics)
}

// find gives -1 for a topic that was not asked for. Answers keep the request's order, so it starts from the last.
func (m *FetchMerger) find(t Topic, last int) int {
	for step := range m.topics {
		i := (last + step) % len(m.topics)
		if known := &m.topics[i]; known.inAnswer && known.ID == t.ID && bytes.Equal(known.Name, t.Name) {
			return i
		}
	}
	return -1
}

// finish ends the response with tags that take up what is spare, in place of any that name brokers' addresses.
func (m *FetchMerger) finish(s *Stream, others []byte, spare int) {
	for i := range m.topics {
		if t := &m.topics[i]; m.answered != 0 || spare < 0 || t.inAnswer && t.count > 0 {
			s.fail(ErrMalformed)
			return
		}
	}
	if s.Pass(0); len(others) > 0 {
		s.Emit(others)
	}
	if rest := s.Rest(); m.version >= 12 && len(rest)+spare > 1 {
		tags := m.write(func(b []byte) []byte { return append(b, make([]byte, len(rest)+spare)...) })
		padTags(s, tags)
		replaceLast(s, 0, tags)
	}
	s.PassRest()
}
