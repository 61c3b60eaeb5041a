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

const (
	readCommitted = 1
	// noSession as the session epoch asks for a full fetch that opens no session.
	noSession = -1
)

// FetchRequest is what steering needs of a Fetch request.
type FetchRequest struct {
	// FromReplica is set for a broker's or a debugging tool's fetch.
	FromReplica bool
	MaxWait     time.Duration
	MinBytes    int32
	// Committed is set if the client reads only as far as the last stable offset.
	Committed bool
	// SessionEpoch is positive in an incremental fetch.
	SessionEpoch int32
	Rack         []byte
	RackAt       Span

	version                   int16
	maxBytes                  int32
	waitAt, epochAt, topicsAt int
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
	r.maxBytes = s.int32()
	isolation := s.bytes(1)
	r.Committed = isolation != nil && isolation[0] == readCommitted
	if version >= 7 {
		s.bytes(4) // session id
		r.epochAt = s.offset()
		r.SessionEpoch = s.int32()
	}
	r.topicsAt = s.offset()
	return r
}

// fetchReadLayout gives the length of one partition of a request, less its tags, and the place of its offset.
func fetchReadLayout(version int16) (size, offsetAt int) {
	offsetAt = 4
	if version >= 9 {
		offsetAt += 4 // leader epoch
	}
	size = offsetAt + 12 // offset, max bytes
	if version >= 5 {
		size += 8 // log start
	}
	if version >= 12 {
		size += 4 // last fetched epoch
	}
	return size, offsetAt
}

func readIndex(read []byte) int32 { return int32(binary.BigEndian.Uint32(read)) }

// FetchRequestRest holds the rest of the request, and completes r. It may be called again. It calls back for
// each topic, and then for each partition that the request reads or forgets of it.
// From v9, a partition for which reads gives true gets a leader epoch that no broker has
// reached, and so is answered at once with UNKNOWN_LEADER_EPOCH.
func FetchRequestRest(s *Stream, r *FetchRequest, topic func(Topic), reads func(index int32, offset int64) bool, forgets func(index int32)) {
	version, flexible := r.version, r.version >= 12
	partitionBytes, offsetAt := fetchReadLayout(version)
	rewind(s, r.topicsAt)
	for topics := s.length(flexible); s.more(&topics); {
		if t := readTopic(s, version >= 13, flexible); s.err == nil {
			topic(t)
		}
		for partitions := s.length(flexible); s.more(&partitions); {
			if p := s.bytes(partitionBytes); p != nil && reads(readIndex(p), int64(binary.BigEndian.Uint64(p[offsetAt:]))) && version >= 9 {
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

// LimitBytes lowers the most that the held Fetch asks for in all.
func LimitBytes(s *Stream, r FetchRequest, limit int) {
	const afterWaitAndMinBytes = 8
	binary.BigEndian.PutUint32(s.Held()[r.waitAt+afterWaitAndMinBytes:], uint32(min(int(r.maxBytes), limit)))
}

// SpoilSession gives the held incremental Fetch a positive epoch far from the
// right one. The broker refuses it, and the client sends a full fetch.
func SpoilSession(s *Stream, r FetchRequest) {
	binary.BigEndian.PutUint32(s.Held()[r.epochAt:], uint32(r.SessionEpoch)^1<<30|1)
}

// RefuseSession makes the held full Fetch open no session.
func RefuseSession(s *Stream, r FetchRequest) {
	if r.version >= 7 {
		binary.BigEndian.PutUint32(s.Held()[r.epochAt:], math.MaxUint32&noSession)
	}
}
