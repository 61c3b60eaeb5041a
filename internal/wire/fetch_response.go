package wire

import "encoding/binary"

// FetchAnswer is what may be changed of one partition in a Fetch response.
type FetchAnswer struct {
	Error                     int16
	Preferred                 int32
	HighWatermark, LastStable int64
}

// FetchPartition is the head of one partition in a Fetch response.
type FetchPartition struct {
	Index int32
	FetchAnswer
	// LogStart is -1 before v5.
	LogStart    int64
	RecordBytes int
}

// FetchResponse is what comes before a Fetch response's topics.
type FetchResponse struct {
	ThrottleMillis int32
	Error          int16

	version   int16
	sessionID int32
}

// FetchResponseHead holds a Fetch response from the end of its ResponseHeader to its topics.
func FetchResponseHead(s *Stream, version int16) FetchResponse {
	s.Tags(version >= 12)
	r := FetchResponse{version: version, ThrottleMillis: s.int32()}
	if version >= 7 {
		r.Error = s.int16()
		r.sessionID = s.int32()
	}
	return r
}

// FetchResponseRest passes the rest of the response. It calls back for each topic and then for
// each of its partitions, and writes the answer that partition gives. Broker endpoints are blanked.
func FetchResponseRest(s *Stream, version int16, topic func(Topic), partition func(FetchPartition) FetchAnswer) {
	flexible := version >= 12
	for topics := s.length(flexible); s.more(&topics); {
		if t := readTopic(s, version >= 13, flexible); s.err == nil {
			topic(t)
		}
		passFetchPartitions(s, version, version, s.length(flexible), partition)
		s.Tags(flexible)
	}
	if version >= FetchEndpointsVersion {
		// The only tag here holds the endpoints.
		if tags := s.Rest(); len(tags) > 1 {
			padTags(s, tags)
		}
	}
	s.PassRest()
}

// FetchHasRecords looks ahead, straight after FetchResponseHead. Unless nil, topic and partition are
// shown what comes before the first records. It also counts the partitions that it has passed by.
func FetchHasRecords(s *Stream, r FetchResponse, topic func(Topic), partition func(FetchPartition)) (found bool, empty int) {
	defer rewind(s, s.offset())
	flexible := r.version >= 12
	for topics := s.length(flexible); s.more(&topics); {
		if t := readTopic(s, r.version >= 13, flexible); s.err == nil && topic != nil {
			topic(t)
		}
		for partitions := s.length(flexible); s.more(&partitions); empty++ {
			if p, _ := readFetchPartition(s, r.version); p.RecordBytes > 0 {
				return true, empty
			} else if s.err == nil && partition != nil {
				partition(p)
			}
			s.Tags(flexible)
		}
		s.Tags(flexible)
	}
	return false, empty
}

// logStartAt follows a partition's index, error and watermarks.
const logStartAt = 22

// readFetchPartition holds a partition as far as its records.
func readFetchPartition(s *Stream, version int16) (p FetchPartition, preferredAt int) {
	flexible, headBytes := version >= 12, logStartAt
	if version >= 5 {
		headBytes += 8
	}
	head := s.bytes(headBytes)
	if head == nil {
		return p, 0
	}
	p.Index, p.Error = int32(binary.BigEndian.Uint32(head)), int16(binary.BigEndian.Uint16(head[4:]))
	p.HighWatermark, p.LastStable = int64(binary.BigEndian.Uint64(head[6:])), int64(binary.BigEndian.Uint64(head[14:]))
	if p.LogStart = -1; version >= 5 {
		p.LogStart = int64(binary.BigEndian.Uint64(head[logStartAt:]))
	}
	for aborted := s.length(flexible); s.more(&aborted); {
		s.bytes(16)
		s.Tags(flexible)
	}
	if preferredAt, p.Preferred = s.offset(), -1; version >= FetchHintsVersion {
		p.Preferred = s.int32()
	}
	p.RecordBytes = s.length(flexible)
	return p, preferredAt
}

// passFetchPartitions passes one topic's partitions, which come in version from, as version to has them.
// The two differ only if neither is flexible.
func passFetchPartitions(s *Stream, from, to int16, count int, partition func(FetchPartition) FetchAnswer) {
	for s.more(&count) {
		indexAt := s.offset()
		p, preferredAt := readFetchPartition(s, from)
		if s.err != nil {
			return
		}
		answer, head := partition(p), s.Held()[indexAt:]
		binary.BigEndian.PutUint16(head[4:], uint16(answer.Error))
		binary.BigEndian.PutUint64(head[6:], uint64(answer.HighWatermark))
		binary.BigEndian.PutUint64(head[14:], uint64(answer.LastStable))
		if to >= FetchHintsVersion {
			binary.BigEndian.PutUint32(s.Held()[preferredAt:], uint32(answer.Preferred))
		} else if from >= FetchHintsVersion {
			remove(s, Span{preferredAt, preferredAt + 4})
		}
		if to < 5 && from >= 5 {
			remove(s, Span{indexAt + logStartAt, indexAt + logStartAt + 8})
		}
		s.Pass(p.RecordBytes)
		s.Tags(from >= 12)
	}
}

// padTags overwrites b with a tag section of the same length that clients skip.
// The frame's length was sent long ago, so the section cannot shrink.
func padTags(s *Stream, b []byte) {
	if len(b) < 3 {
		s.fail(ErrMalformed)
		return
	}
	clear(b)
	// A size's varint grows by steps, so some lengths need the longer tag number.
	for _, tag := range [...]uint64{127, 128} {
		head := binary.AppendUvarint(append(b[:0], 1), tag)
		var scratch [binary.MaxVarintLen32]byte
		for width := 1; width <= min(len(scratch), len(b)-len(head)); width++ {
			if binary.PutUvarint(scratch[:], uint64(len(b)-len(head)-width)) == width {
				copy(b[len(head):], scratch[:width])
				return
			}
		}
	}
}
