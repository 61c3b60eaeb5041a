package wire

import "bytes"

// longestRead is one partition of a request in the widest version, less its tags.
const longestRead = 32

// FetchSession is the proxy's side of a fetch session at one broker, in which only what has changed
// is sent, both ways. The zero value has none yet. It serves one request at a time, of one version.
type FetchSession struct {
	// epoch is that of the next request. At zero the session begins anew, and the broker drops id.
	id, epoch int32
	// topics holds the partitions as the broker has them, and size counts those.
	topics map[sessionKey]*sessionTopic
	size   int
	// round counts the requests.
	round uint32
	// changed and dropped are scratch space.
	changed []int32
	dropped []droppedTopic
}

type sessionKey struct {
	name string
	id   [16]byte
}

type sessionTopic struct {
	Topic
	partitions map[int32]*sessionRead
	// last is the one that was last noted.
	last *sessionRead
}

type sessionRead struct {
	sent [longestRead]byte
	// round is zero once it has left the session.
	round uint32
	// next is the one that was last noted after this. Fetches keep their order, so it spares the map.
	next *sessionRead
}

type droppedTopic struct {
	*Topic
	indexes []int32
}

// Incremental reports whether the answer to the next request, or to the one in flight, may leave out partitions.
func (s *FetchSession) Incremental() bool { return s.epoch > 0 }

// Answered takes the head of each answer, once Incremental is no longer needed for it.
func (s *FetchSession) Answered(head FetchResponse) {
	if head.Error != 0 || head.sessionID == 0 {
		s.Restart()
		return
	}
	// Past the largest it goes on from one.
	s.id, s.epoch = head.sessionID, max(s.epoch+1, 1)
}

// Restart makes the next request a full one.
func (s *FetchSession) Restart() { s.epoch = 0 }

// update makes reads the session's partitions. It gives those that must be named, and those to be forgotten.
func (s *FetchSession) update(f *FetchSplitter, reads []int32) (changed []int32, dropped []droppedTopic) {
	if s.topics == nil {
		s.topics = map[sessionKey]*sessionTopic{}
	}
	s.round = max(s.round+1, 1)
	s.changed = s.changed[:0]
	for rest := reads; len(rest) > 0; {
		run, topic := rest[:f.run(rest)], s.topic(f.Topic(rest[0]))
		for _, read := range run {
			if s.note(topic, f.read(read)) || s.epoch == 0 {
				s.changed = append(s.changed, read)
			}
		}
		rest = rest[len(run):]
	}
	if s.dropped = s.dropped[:0]; s.size > len(reads) {
		s.dropOthers()
	}
	if s.epoch == 0 {
		return s.changed, nil
	}
	return s.changed, s.dropped
}

func (s *FetchSession) topic(t *Topic) *sessionTopic {
	topic := s.topics[sessionKey{string(t.Name), t.ID}]
	if topic == nil {
		topic = &sessionTopic{Topic{bytes.Clone(t.Name), t.ID}, map[int32]*sessionRead{}, &sessionRead{}}
		s.topics[sessionKey{string(t.Name), t.ID}] = topic
	}
	return topic
}

// note reports whether the broker lacks this read as it now is.
func (s *FetchSession) note(topic *sessionTopic, read []byte) (changed bool) {
	index, held := readIndex(read), topic.last.next
	if held == nil || held.round == 0 || readIndex(held.sent[:]) != index {
		held = topic.partitions[index]
	}
	if changed = held == nil; changed {
		held = &sessionRead{}
		topic.partitions[index] = held
		s.size++
	}
	changed = changed || !bytes.Equal(held.sent[:len(read)], read)
	copy(held.sent[:], read)
	held.round, topic.last.next, topic.last = s.round, held, held
	return changed
}

func (s *FetchSession) dropOthers() {
	for key, topic := range s.topics {
		var indexes []int32
		for index, held := range topic.partitions {
			if held.round != s.round {
				indexes, held.round, held.next = append(indexes, index), 0, nil
				delete(topic.partitions, index)
			}
		}
		if s.size -= len(indexes); len(indexes) > 0 {
			s.dropped = append(s.dropped, droppedTopic{&topic.Topic, indexes})
		}
		if len(topic.partitions) == 0 {
			delete(s.topics, key)
		}
	}
}
