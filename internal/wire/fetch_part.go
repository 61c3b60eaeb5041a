package wire

import (
	"encoding/binary"
	"time"
)

const fetchKey = 1

// FetchSplitter makes requests for parts of a held Fetch. The zero value is ready, and keeps its memory between requests.
type FetchSplitter struct {
	request FetchRequest
	held    []byte
	topics  []Topic
	reads   []fetchRead
}

// fetchRead is one partition of the request.
type fetchRead struct{ topic, at int32 }

// Load takes a request that FetchRequestRest has held. Its partitions are numbered in their order, from zero.
// A long poll may follow, so the request leaves the pool's buffer, and r is brought up to date.
func (f *FetchSplitter) Load(s *Stream, r *FetchRequest) {
	s.shrink()
	size, _ := fetchReadLayout(r.version)
	f.topics, f.reads = f.topics[:0], f.reads[:0]
	FetchRequestRest(s, r, func(t Topic) { f.topics = append(f.topics, t) }, func(int32, int64) bool {
		f.reads = append(f.reads, fetchRead{int32(len(f.topics) - 1), int32(s.offset() - size)})
		return false
	}, func(int32) {})
	f.request, f.held = *r, s.Held()
}

// Unload lets go of the request's buffer.
func (f *FetchSplitter) Unload() {
	clear(f.topics)
	f.request, f.held = FetchRequest{}, nil
}

// Topic gives the topic of a partition, by its number.
func (f *FetchSplitter) Topic(read int32) *Topic { return &f.topics[f.reads[read].topic] }

// FetchPart is a request for some of a Fetch's partitions.
type FetchPart struct {
	// Version is the request's own, or FetchHintsVersion if that is higher.
	Version        int16
	CorrelationID  int32
	ClientID, Rack string
	MaxWait        time.Duration
	// Reads are the numbers of the partitions, in order.
	Reads []int32
	// Session, unless nil, is where it is asked. It must then be told of the answer, or restarted.
	Session *FetchSession
}

// AppendRequest encodes a part's frame.
func (f *FetchSplitter) AppendRequest(dst []byte, part *FetchPart) []byte {
	r, start, version, flexible := &f.request, len(dst), part.Version, part.Version >= 12
	dst = binary.BigEndian.AppendUint16(append(dst, 0, 0, 0, 0, 0, fetchKey), uint16(version))
	dst = appendTags(AppendString(appendInt32(dst, part.CorrelationID), part.ClientID, false), flexible)
	if version <= 14 {
		dst = appendInt32(dst, -1) // replica id
	}
	dst = append(appendInt32(appendInt32(appendInt32(dst, int32(part.MaxWait.Milliseconds())), r.MinBytes), r.maxBytes), 0)
	if r.Committed {
		dst[len(dst)-1] = readCommitted
	}
	id, epoch, named, forgotten := int32(0), int32(noSession), part.Reads, []droppedTopic(nil)
	if s := part.Session; s != nil {
		id, epoch = s.id, s.epoch
		named, forgotten = s.update(f, part.Reads)
	}
	if version >= 7 {
		dst = appendInt32(appendInt32(dst, id), epoch)
	}
	dst = f.appendTopics(dst, version, named)
	if version >= 7 {
		dst = appendForgotten(dst, version, forgotten)
	}
	if version >= FetchHintsVersion {
		dst = AppendString(dst, part.Rack, flexible)
	}
	dst = appendTags(dst, flexible)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendTopics keeps the client's order, by which it shares the response's bytes among partitions.
func (f *FetchSplitter) appendTopics(dst []byte, version int16, reads []int32) []byte {
	flexible, runs := version >= 12, 0
	for rest := reads; len(rest) > 0; rest = rest[f.run(rest):] {
		runs++
	}
	dst = appendLength(dst, runs, flexible)
	for len(reads) > 0 {
		run := reads[:f.run(reads)]
		dst = appendLength(appendTopic(dst, f.Topic(run[0]), version >= 13, flexible), len(run), flexible)
		for _, read := range run {
			dst = appendTags(f.appendRead(dst, version, read), flexible)
		}
		dst, reads = appendTags(dst, flexible), reads[len(run):]
	}
	return dst
}

func appendForgotten(dst []byte, version int16, topics []droppedTopic) []byte {
	flexible := version >= 12
	dst = appendLength(dst, len(topics), flexible)
	for _, t := range topics {
		dst = appendLength(appendTopic(dst, t.Topic, version >= 13, flexible), len(t.indexes), flexible)
		for _, index := range t.indexes {
			dst = appendInt32(dst, index)
		}
		dst = appendTags(dst, flexible)
	}
	return dst
}

// run counts the first partitions that the request has under one topic.
func (f *FetchSplitter) run(reads []int32) (n int) {
	for n < len(reads) && f.reads[reads[n]].topic == f.reads[reads[0]].topic {
		n++
	}
	return n
}

// read gives a partition as the request has it, less its tags.
func (f *FetchSplitter) read(read int32) []byte {
	size, _ := fetchReadLayout(f.request.version)
	return f.held[f.reads[read].at:][:size]
}

func (f *FetchSplitter) appendRead(dst []byte, version int16, read int32) []byte {
	from := f.request.version
	size, offsetAt := fetchReadLayout(from)
	p := f.read(read)
	if from >= 9 || from == version {
		return append(dst, p...)
	}
	dst = append(appendInt32(append(dst, p[:offsetAt]...), -1), p[offsetAt:size-4]...) // leader epoch
	if from < 5 {
		dst = appendInt64(dst, -1) // log start
	}
	return append(dst, p[size-4:]...)
}
