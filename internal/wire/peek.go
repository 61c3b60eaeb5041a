package wire

// Partition names a partition, by Topic or else by TopicID. The zero value names none.
type Partition struct {
	Topic   string
	TopicID [16]byte
	Index   int32
}

// ProduceFirstPartition looks ahead, straight after ProduceAcks.
func ProduceFirstPartition(s *Stream, version int16) Partition {
	return firstPartition(s, s.offset(), version >= 13, version >= 9)
}

// FetchFirstPartition looks ahead in a Fetch request of any version, straight after its RequestHeader.
func FetchFirstPartition(s *Stream, version int16) Partition {
	from, fixedBytes := s.offset(), 8 // max wait, min bytes
	if version <= 14 {
		fixedBytes += 4 // replica id
	}
	if version >= 3 {
		fixedBytes += 4 // max bytes
	}
	if version >= 4 {
		fixedBytes++ // isolation
	}
	if version >= 7 {
		fixedBytes += 8 // session
	}
	s.Tags(version >= 12)
	s.bytes(fixedBytes)
	return firstPartition(s, from, version >= 13, version >= 12)
}

// firstPartition reads the start of an array of topics, and then goes back to offset from.
func firstPartition(s *Stream, from int, byID, flexible bool) (first Partition) {
	if s.length(flexible) > 0 {
		t := readTopic(s, byID, flexible)
		if name := string(t.Name); s.length(flexible) > 0 {
			first = Partition{name, t.ID, s.int32()}
		}
	}
	if s.err != nil {
		return Partition{}
	}
	rewind(s, from)
	return first
}

// FirstString looks ahead at a request whose first field is a string, straight after its RequestHeader.
func FirstString(s *Stream, flexible bool) string {
	defer rewind(s, s.offset())
	s.Tags(flexible)
	return string(s.string(flexible))
}
