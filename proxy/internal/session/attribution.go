package session

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Counting by topic, group and user is opt-in. Names are the clients' own text, and few fit, so
// on a cluster with logins a connection's are believed only once a broker has served it.

// maxTopicNames bounds the cache from topic ids to names.
const maxTopicNames = 50_000

// attribution is what a connection knows of whose its bytes are.
type attribution struct {
	// served is set once the broker has answered more than a login.
	served atomic.Bool
	// user is nil until the client's login names one.
	user atomic.Pointer[string]
	// wantsNames is set while unnamed, which Session.mu guards, lists topics that were met by id alone.
	wantsNames atomic.Bool
	unnamed    []topology.TopicKey
	// The request pump's own. provoked is set once a request of the proxy's own has been sent to set served.
	provoked  bool
	topicName []byte
}

func (s *Session) isBelieved() bool {
	return s.attribution.served.Load() || !s.shared.Discovery.NeedsLogin.Load()
}

// readsTopic has a ledger count the records that follow under their topic, with s.mu held.
func readsTopic(s *Session, ledger *stats.Ledger, t wire.Topic) {
	if s.shared.CountBy[stats.Topic] && ledger.ReadsTopic(t.Name, t.ID) {
		s.attribution.meets(t)
	}
}

func (a *attribution) meets(t wire.Topic) {
	if len(t.Name) == 0 {
		a.unnamed = append(a.unnamed, topology.TopicKey{ID: t.ID})
		a.wantsNames.Store(true)
	}
}

// passCountedWrites passes a Produce from its topics on.
func passCountedWrites(s *Session, version int16) {
	if s.attribution.topicName == nil {
		s.attribution.topicName = make([]byte, maxTextBytes)
	}
	wire.ProduceTopics(s.conn.FromClient(), version, s.attribution.topicName, func(t wire.Topic, bytes int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ledger.Wrote(t.Name, t.ID, bytes) {
			s.attribution.meets(t)
		}
	})
}

// askTopicNames must not come while a frame is half passed.
func askTopicNames(s *Session) {
	a := &s.attribution
	if !a.wantsNames.Load() || s.conn.FromClient().Err() != nil {
		return
	}
	var unknown []topology.TopicKey
	s.mu.Lock()
	for _, key := range a.unnamed {
		if !s.shared.topicNames.Contains(key.ID) {
			unknown = append(unknown, key)
		}
	}
	a.unnamed = nil
	a.wantsNames.Store(false)
	s.mu.Unlock()
	if len(unknown) > 0 {
		refresh(s, unknown)
	}
}

// provokeAnswer is for a connection whose writes get none.
func provokeAnswer(s *Session) {
	if a := &s.attribution; !a.provoked && s.shared.countsByName() && !s.isBelieved() && s.conn.FromClient().Err() == nil {
		a.provoked = true
		askNothing(s)
	}
}

func (sh *Shared) countsByName() bool { return sh.CountBy != [stats.NumDimensions]bool{} }

func (sh *Shared) learnTopicNames(topics []kmsg.MetadataResponseTopic) {
	for _, t := range topics {
		if sh.CountBy[stats.Topic] && t.Topic != nil && t.ErrorCode == 0 {
			sh.topicNames.Add(t.TopicID, clip(*t.Topic))
		}
	}
}

func (sh *Shared) topicName(key stats.TopicKey) string {
	if key.Name != "" {
		return key.Name
	}
	if name, known := sh.topicNames.Get(key.ID); known && key.ID != [16]byte{} {
		return name
	}
	return stats.OtherName
}

// noteGroup looks at a request whose first field is the group.
func noteGroup(s *Session, r *request) {
	if s.shared.CountBy[stats.Group] && s.isBelieved() {
		req := kmsg.RequestForKey(r.Key)
		req.SetVersion(r.Version)
		r.who.client.bill.joins(clip(wire.FirstString(s.conn.FromClient(), req.IsFlexible())), s.shared.Now())
	}
}
