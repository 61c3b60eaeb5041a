package session

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// When any of AutoMQ's brokers leaves or joins, a zone's brokers may swap partitions, and the old
// one drops writes with acks=0. Directly, the producer would see that broker go, and ask who leads.
// Its local connections show it nothing, so the proxy watches for it, and closes them.
const (
	blindBrokersEvery = 2 * time.Second
	// blindNewsLasts lets a producer that has redialled at another replica be told there too.
	blindNewsLasts = 30 * time.Second
)

// watchBlindWrites is a tick's share.
func watchBlindWrites(s *Session, who *identity, now time.Time) {
	if !s.hasShown(producesBlind) || who.tags == nil || !who.tags.backend.Tags(kmsg.Produce.Int16()) {
		return
	}
	var changed time.Time
	local := 0
	for _, b := range who.Brokers.All() {
		if b.Since.After(changed) {
			changed = b.Since
		}
		if b.Rack == who.tags.Zone {
			local++
		}
	}
	if local < 2 {
		return
	}
	s.shared.wantBrokers(blindBrokersEvery)
	if now.Sub(changed) < blindNewsLasts && who.client.claimBlindClose(changed, s.opened, now, who.traits) {
		s.drainLocked(ending.LeadersChanged)
	}
}

// blindNews is what a client has learned of changes to the brokers. client.mu guards it.
type blindNews struct {
	// asked is its last Metadata response, and told when its connections were last closed.
	asked, told time.Time
	// owesRefusal is set if only a dial that fails will make it ask, and refused is when one did.
	owesRefusal bool
	refused     time.Time
}

func (n *blindNews) tell(now time.Time, traits library.Traits) {
	n.told, n.owesRefusal = now, traits.Has(library.RedialsQuietly)
}

// mustAsk notes a close that is meant to make a producer with acks=0 ask for Metadata.
func (c *client) mustAsk(now time.Time, traits library.Traits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.news.tell(now, traits)
}

func (c *client) claimBlindClose(changed, opened, now time.Time, traits library.Traits) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	news := &c.news
	if news.asked.After(changed) {
		return false
	}
	if news.told.Before(changed) {
		news.tell(now, traits)
	}
	return opened.Before(news.told)
}

// claimRefusal reports whether to turn a new connection away. It takes in the library's quick retries.
func (c *client) claimRefusal(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.news.owesRefusal && c.news.asked.Before(c.news.told) {
		c.news.owesRefusal, c.news.refused = false, now
	}
	return now.Sub(c.news.refused) < turnAwayFor
}
