package stats

// TopicKey names a topic as a request does: by Name, or else by ID.
type TopicKey struct {
	Name string
	ID   [16]byte
}

// These bound one connection's memory. What is past them counts under the zero key.
const maxLedgerTopics, maxTopicNameBytes = 10_000, 249

// topicLedgers take their records out of the connection's ledger, so each byte is in exactly one.
type topicLedgers struct {
	byKey map[TopicKey]*Ledger
	// reading is the topic whose partitions a response is at.
	reading *Ledger
}

// topic also reports whether it is new to the ledger.
func (l *Ledger) topic(name []byte, id [16]byte) (_ *Ledger, isNew bool) {
	if l.topics == nil {
		l.topics = &topicLedgers{byKey: map[TopicKey]*Ledger{{}: {}}}
		l.topics.reading = l.topics.byKey[TopicKey{}]
	}
	all := l.topics.byKey
	if known := all[TopicKey{Name: string(name), ID: id}]; known != nil {
		return known, false
	}
	if len(all) > maxLedgerTopics || len(name) > maxTopicNameBytes {
		return all[TopicKey{}], false
	}
	added := &Ledger{}
	all[TopicKey{Name: string(name), ID: id}] = added
	return added, true
}

// ReadsTopic has Fetched and Read count under a topic from now on. It reports whether that is new to the ledger.
func (l *Ledger) ReadsTopic(name []byte, id [16]byte) (isNew bool) {
	topic, isNew := l.topic(name, id)
	l.topics.reading = topic
	return isNew
}

// Read is Fetched, after ReadsTopic, for a response that is not steered.
func (l *Ledger) Read(recordBytes int) {
	l.topics.reading.Received(Fetch, recordBytes)
	l.Received(Fetch, -recordBytes)
}

// Wrote counts the part of a Produce that is one topic's. It reports whether that is new to the ledger.
func (l *Ledger) Wrote(name []byte, id [16]byte, bytes int) (isNew bool) {
	topic, isNew := l.topic(name, id)
	topic.Sent(Produce, bytes)
	l.Sent(Produce, -bytes)
	return isNew
}

// TakeTopics is Take for each topic that has bytes.
func (l *Ledger) TakeTopics(t *Terms, each func(TopicKey, Entry)) {
	if l.topics == nil {
		return
	}
	for key, topic := range l.topics.byKey {
		if !topic.Empty() {
			each(key, topic.Take(t))
		}
	}
}

// HasTopics reports whether TakeTopics may give anything.
func (l *Ledger) HasTopics() bool { return l.topics != nil }
