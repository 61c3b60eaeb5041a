package wire

import (
	"encoding/binary"
	"math"
)

// emptyFillerBytes is a topic with no name and no partitions, before v12.
const emptyFillerBytes = 6

// PassSparse is Pass for the answer in a FetchSession. Which partitions that has is known only at its end, so
// all must have been given to Blank, and answered then tells them by their place in that order.
//
// The blanks follow the answer's topics, as entries of their own. Room is kept for all of them, and what is
// left of it becomes a tag, or before v12 the names of topics that have no partitions.
func (m *FetchMerger) PassSparse(s *Stream, head FetchResponse, topic func(Topic), partition func(FetchPartition) FetchAnswer, answered func(read int32) bool) {
	flexible, blankBytes := m.version >= 12, emptyPartitionBytes(m.version)
	room := len(m.write(func(b []byte) []byte { b, _ = m.appendOthers(b); return b }))
	fillers := 0
	if m.written = m.written[:0]; flexible {
		room += leastPadding
	} else {
		fillers = 1 + m.blanks*emptyPartitionBytes(head.version)/math.MaxInt16
		room += fillers * emptyFillerBytes
	}
	topics := s.length(flexible)
	newHead := m.write(func(b []byte) []byte { return m.appendHead(b, head.ThrottleMillis, topics+len(m.topics)+fillers) })
	binary.BigEndian.PutUint32(newHead, uint32(len(newHead)-4+s.left+room))
	replaceLast(s, 0, newHead)

	for s.more(&topics) {
		if t := readTopic(s, m.version >= 13, flexible); s.err == nil {
			topic(t)
		}
		count := s.length(flexible)
		if m.answered += count; m.answered > m.blanks {
			s.fail(ErrMalformed)
			return
		}
		passFetchPartitions(s, head.version, m.version, count, partition)
		s.Tags(flexible)
	}
	room += m.answered * (emptyPartitionBytes(head.version) - blankBytes)
	for i := range m.topics {
		m.answered -= m.topics[i].strike(blankBytes, answered)
	}
	others := m.write(func(b []byte) []byte {
		start := len(b)
		b, _ = m.appendOthers(b)
		return appendFillers(b, fillers, room-(len(b)-start))
	})
	m.finish(s, others, room-len(others))
}

// appendFillers encodes count topics with no partitions in size bytes. No real topic has a space in its name.
func appendFillers(dst []byte, count, size int) []byte {
	size = max(size-count*emptyFillerBytes, 0)
	for range count {
		nameBytes := min(size, math.MaxInt16)
		dst = binary.BigEndian.AppendUint16(dst, uint16(nameBytes))
		for range nameBytes {
			dst = append(dst, ' ')
		}
		dst, size = appendInt32(dst, 0), size-nameBytes
	}
	return dst
}

// strike takes out the blanks of partitions that were answered, and counts them.
func (t *mergedTopic) strike(blankBytes int, answered func(read int32) bool) (struck int) {
	kept := t.blanks[:0]
	for i, read := range t.reads {
		if answered(read) {
			struck++
		} else {
			kept = append(kept, t.blanks[i*blankBytes:][:blankBytes]...)
		}
	}
	t.blanks, t.count = kept, t.count-struck
	return struck
}
