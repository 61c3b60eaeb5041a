package wire

import (
	"encoding/binary"
	"slices"
)

// MaxMetadataVersion is the newest Metadata that the walker knows.
const MaxMetadataVersion = 13

// Metadata walks a Metadata response, nearly all of which may be topics that
// are of no concern. It gives the other parts as short responses, fit to decode.
type Metadata struct {
	stream   *Stream
	version  int16
	flexible bool
	// head is all of the body before the topics.
	head   []byte
	headAt Span
}

// MetadataHead holds a Metadata response from the end of its ResponseHeader to its topics.
func MetadataHead(s *Stream, version int16) Metadata {
	m := Metadata{stream: s, version: version, flexible: version >= 9}
	s.Tags(m.flexible)
	m.headAt.From = s.offset()
	if version >= 3 {
		s.bytes(4) // throttle
	}
	for brokers := s.length(m.flexible); s.more(&brokers); {
		s.bytes(4) // node id
		s.string(m.flexible)
		s.bytes(4) // port
		if version >= 1 {
			s.string(m.flexible) // rack
		}
		s.Tags(m.flexible)
	}
	if version >= 2 {
		s.string(m.flexible) // cluster id
	}
	if version >= 1 {
		s.bytes(4) // controller id
	}
	m.headAt.To = s.offset()
	m.head = slices.Clone(s.Held()[m.headAt.From:])
	return m
}

// WithoutTopics gives the body of a response that has only the head.
func (m Metadata) WithoutTopics() []byte { return m.appendTopics(slices.Clip(m.head), 0, nil) }

// SetHead takes what WithoutTopics gave, edited, and queues its head in place of the held one.
func (m Metadata) SetHead(withoutTopics []byte) {
	ending := len(m.appendTopics(nil, 0, nil))
	ApplyEdits(m.stream, Edit{At: m.headAt, With: withoutTopics[:len(withoutTopics)-ending]})
}

// PassTopics passes the rest of the response. It gives the body of one that has only
// the wanted topics, or nil if there are none. wanted is asked by both name and id.
func (m Metadata) PassTopics(wanted func(Topic) bool) []byte {
	s := m.stream
	var kept []byte
	count := 0
	for topics := s.length(m.flexible); s.more(&topics); {
		s.Pass(0)
		if topic := m.topic(); s.err == nil && wanted(topic) {
			kept, count = append(kept, s.Held()...), count+1
		}
	}
	if s.PassRest(); count == 0 || s.err != nil {
		return nil
	}
	return m.appendTopics(slices.Clip(m.head), count, kept)
}

// topic holds one topic.
func (m Metadata) topic() (t Topic) {
	s, flexible := m.stream, m.flexible
	s.bytes(2) // error
	nameBytes := len(s.string(flexible))
	nameEnd := s.offset()
	if m.version >= 10 {
		copy(t.ID[:], s.bytes(16))
	}
	if m.version >= 1 {
		s.bytes(1) // is internal
	}
	fixedBytes, nodeLists := 10, 2 // error, index, leader; replicas, ISR
	if m.version >= 7 {
		fixedBytes += 4 // leader epoch
	}
	if m.version >= 5 {
		nodeLists++ // offline replicas
	}
	for partitions := s.length(flexible); s.more(&partitions); {
		s.bytes(fixedBytes)
		for range nodeLists {
			s.bytes(4 * s.length(flexible))
		}
		s.Tags(flexible)
	}
	if m.version >= 8 {
		s.bytes(4) // authorized operations
	}
	s.Tags(flexible)
	t.Name = s.Held()[nameEnd-nameBytes : nameEnd]
	return t
}

// appendTopics ends a body with count encoded topics, and zeros for the fields after them.
func (m Metadata) appendTopics(head []byte, count int, topics []byte) []byte {
	zeros := 0
	if m.flexible {
		head, zeros = binary.AppendUvarint(head, uint64(count)+1), 1 // tags
	} else {
		head = binary.BigEndian.AppendUint32(head, uint32(count))
	}
	if m.version >= 8 && m.version <= 10 {
		zeros += 4 // authorized operations
	}
	if m.version >= 13 {
		zeros += 2 // error
	}
	return append(append(head, topics...), make([]byte, zeros)...)
}
