package wire

import (
	"encoding/binary"
	"time"
)

// MaxProduceVersion is the newest Produce that the walkers know.
const MaxProduceVersion = 13

// ProduceAcks reads a Produce request from the end of its RequestHeader to its
// topics. With acks 0 there is no response.
func ProduceAcks(s *Stream, version int16) int16 {
	flexible := version >= 9
	s.Tags(flexible)
	if version >= 3 {
		s.string(flexible) // transactional id
	}
	acks := s.int16()
	s.bytes(4) // timeout
	return acks
}

// ProduceTimeout gives the request's timeout, straight after ProduceAcks.
func ProduceTimeout(s *Stream) time.Duration {
	if s.err != nil {
		return 0
	}
	return time.Duration(int32(binary.BigEndian.Uint32(s.data[s.parsed-4:]))) * time.Millisecond
}

// ProduceTopics passes the rest of a Produce request, after ProduceAcks. It calls back for each topic, with the bytes of its partitions.
// The records would push a name out of the buffer, so as much as fits is kept in name.
func ProduceTopics(s *Stream, version int16, name []byte, topic func(t Topic, bytes int)) {
	flexible := version >= 9
	for topics := s.length(flexible); s.more(&topics); {
		t, before := readTopic(s, version >= 13, flexible), s.left
		t.Name = name[:copy(name, t.Name)]
		for partitions := s.length(flexible); s.more(&partitions); {
			s.bytes(4) // index
			s.Pass(s.length(flexible))
			s.Tags(flexible)
		}
		if s.Tags(flexible); s.err == nil {
			topic(t, before-s.left)
		}
	}
	s.PassRest()
}

// ProduceResponseClean holds a Produce response from the end of its
// ResponseHeader, and reports whether it has no error and no broker endpoints.
func ProduceResponseClean(s *Stream, version int16) bool {
	flexible, clean := version >= 9, true
	offsets := 8
	if version >= 2 {
		offsets += 8
	}
	if version >= 5 {
		offsets += 8
	}
	s.Tags(flexible)
	for topics := s.length(flexible); s.more(&topics); {
		readTopic(s, version >= 13, flexible)
		for partitions := s.length(flexible); s.more(&partitions); {
			s.bytes(4) // index
			clean = s.int16() == 0 && clean
			s.bytes(offsets)
			if version >= 8 {
				for recordErrors := s.length(flexible); s.more(&recordErrors); {
					s.bytes(4)
					s.string(flexible)
					s.Tags(flexible)
				}
				s.string(flexible)
			}
			s.Tags(flexible)
		}
		s.Tags(flexible)
	}
	if version >= 1 {
		s.bytes(4) // throttle
	}
	if flexible && s.uvarint() > 0 {
		clean = false
	}
	s.Rest()
	return clean
}
