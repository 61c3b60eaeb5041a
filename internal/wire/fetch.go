package wire

import (
	"encoding/binary"
	"math"
	"time"
)

// The Fetch versions that the walkers know.
const (
	// MinFetchVersion is the oldest that Kafka 4 serves.
	MinFetchVersion = 4
	// FetchHintsVersion is the first with a rack and hints.
	FetchHintsVersion = 11
	MaxFetchVersion   = 18
	// FetchEndpointsVersion is the first whose response can name brokers' addresses.
	// Kafka does so from v16, but brokers and clients built on kmsg use the tag wherever tags exist.
	FetchEndpointsVersion = 12
)

// FetchRequest is what steering needs of a Fetch request.
type FetchRequest struct {
	// FromReplica is set for a broker's or a debugging tool's fetch.
	FromReplica bool
	MaxWait     time.Duration
	MinBytes    int32
	// SessionEpoch is positive in an incremental fetch.
	SessionEpoch int32
	Rack         []byte
	RackAt       Span

	version         int16
	waitAt, epochAt int
}

// FetchRequestHead holds a Fetch request from the end of its RequestHeader to its
// topics. Call Prefetch first, and FetchRequestRest next.
func FetchRequestHead(s *Stream, version int16) (r FetchRequest) {
	r.version = version
	s.Tags(version >= 12)
	if version <= 14 {
		r.FromReplica = s.int32() != -1
	}
	r.waitAt = s.offset()
	r.MaxWait = time.Duration(s.int32()) * time.Millisecond
	r.MinBytes = s.int32()
	s.bytes(5) // max bytes, isolation
	if version >= 7 {
		s.bytes(4) // session id
		r.epochAt = s.offset()
		r.SessionEpoch = s.int32()
	}
	return r
}

// FetchRequestRest holds the rest of the request, and completes r. It calls back for
// each topic, and then for each partition that the request reads or forgets of it.
// From v9, a partition for which reads gives true gets a leader epoch that no broker has
// reached, and so is answered at once with UNKNOWN_LEADER_EPOCH.
func FetchRequestRest(s *Stream, r *FetchRequest, topic func(Topic), reads func(index int32, offset int64) bool, forgets func(index int32)) {
	version, flexible, offsetAt := r.version, r.version >= 12, 4
	if version >= 9 {
		offsetAt += 4 // leader epoch
	}
	partitionBytes := offsetAt + 12 // offset, max bytes
	if version >= 5 {
		partitionBytes += 8 // log start
	}
	if flexible {
		partitionBytes += 4 // last fetched epoch
	}
	for topics := s.length(flexible); s.more(&topics); {
		if t := readTopic(s, version >= 13, flexible); s.err == nil {
			topic(t)
		}
		for partitions := s.length(flexible); s.more(&partitions); {
			if p := s.bytes(partitionBytes); p != nil && reads(int32(binary.BigEndian.Uint32(p)), int64(binary.BigEndian.Uint64(p[offsetAt:]))) && version >= 9 {
				binary.BigEndian.PutUint32(p[4:], math.MaxInt32)
			}
			s.Tags(flexible)
		}
		s.Tags(flexible)
	}
	forgotten := 0
	if version >= 7 {
		forgotten = s.length(flexible)
	}
	for s.more(&forgotten) {
		if t := readTopic(s, version >= 13, flexible); s.err == nil {
			topic(t)
		}
		for partitions := s.length(flexible); s.more(&partitions); {
			if index := s.int32(); s.err == nil {
				forgets(index)
			}
		}
		s.Tags(flexible)
	}
	if version >= FetchHintsVersion {
		r.RackAt.From = s.offset()
		r.Rack = s.string(flexible)
		r.RackAt.To = s.offset()
	}
	if flexible {
		for tags := s.uvarint(); s.more(&tags); {
			const replicaStateTag = 1
			tag, value := s.uvarint(), s.bytes(s.uvarint())
			if version >= 15 && tag == replicaStateTag && len(value) >= 4 {
				r.FromReplica = int32(binary.BigEndian.Uint32(value)) != -1
			}
		}
	}
	s.Rest()
}

// SetMaxWait changes how long the broker may hold the held Fetch.
func SetMaxWait(s *Stream, r FetchRequest, wait time.Duration) {
	binary.BigEndian.PutUint32(s.Held()[r.waitAt:], uint32(wait.Milliseconds()))
}

// SpoilSession gives the held incremental Fetch a positive epoch far from the
// right one. The broker refuses it, and the client sends a full fetch.
func SpoilSession(s *Stream, r FetchRequest) {
	binary.BigEndian.PutUint32(s.Held()[r.epochAt:], uint32(r.SessionEpoch)^1<<30|1)
}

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
	RecordBytes int
}

// FetchResponseHead holds a Fetch response from the end of its ResponseHeader to
// its topics, and reports whether it has a throttle time.
func FetchResponseHead(s *Stream, version int16) (throttled bool) {
	s.Tags(version >= 12)
	throttled = s.int32() > 0
	if version >= 7 {
		s.bytes(6) // error, session id
	}
	return throttled
}

// FetchResponseRest passes the rest of the response. It calls back for each topic and then for
// each of its partitions, and writes the answer that partition gives. Broker endpoints are blanked.
func FetchResponseRest(s *Stream, version int16, topic func(Topic), partition func(FetchPartition) FetchAnswer) {
	flexible, hints, headBytes := version >= 12, version >= FetchHintsVersion, 22 // index, error, watermarks
	if version >= 5 {
		headBytes += 8 // log start
	}
	for topics := s.length(flexible); s.more(&topics); {
		if t := readTopic(s, version >= 13, flexible); s.err == nil {
			topic(t)
		}
		for partitions := s.length(flexible); s.more(&partitions); {
			indexAt := s.offset()
			s.bytes(headBytes)
			for aborted := s.length(flexible); s.more(&aborted); {
				s.bytes(16)
				s.Tags(flexible)
			}
			preferredAt, preferred := s.offset(), int32(-1)
			if hints {
				preferred = s.int32()
			}
			recordBytes := s.length(flexible)
			if s.err != nil {
				return
			}
			head := s.Held()[indexAt:]
			answer := partition(FetchPartition{
				Index: int32(binary.BigEndian.Uint32(head)), RecordBytes: recordBytes,
				FetchAnswer: FetchAnswer{
					Error: int16(binary.BigEndian.Uint16(head[4:])), Preferred: preferred,
					HighWatermark: int64(binary.BigEndian.Uint64(head[6:])), LastStable: int64(binary.BigEndian.Uint64(head[14:])),
				},
			})
			binary.BigEndian.PutUint16(head[4:], uint16(answer.Error))
			binary.BigEndian.PutUint64(head[6:], uint64(answer.HighWatermark))
			binary.BigEndian.PutUint64(head[14:], uint64(answer.LastStable))
			if hints {
				binary.BigEndian.PutUint32(s.Held()[preferredAt:], uint32(answer.Preferred))
			}
			s.Pass(recordBytes)
			s.Tags(flexible)
		}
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
