package producer

import "time"

// franz-go sends a record for a hidden partition to the leader that it last saw,
// and polls Metadata every five seconds whether or not a record waits. So it may
// be shown only local leaders while it is known to have seen the current ones.
// After a failed write it holds the partition until it sees the leader again.
const (
	// franzPollGap is just under its default MetadataMinAge. A request that comes
	// sooner is a second process, or a new one, which retries after 250 ms.
	franzPollGap = 4800 * time.Millisecond
	// franzFailureLasts is just over it, and so takes in a response that is already on its way.
	franzFailureLasts = 5200 * time.Millisecond
	// recheckAfter bounds the wait of a record after a failure that the proxy could not see.
	recheckAfter = 15 * time.Minute
)

type franzState struct {
	// informed is set if the client has seen the leaders, and failed no write since.
	informed bool
}

func (k *Keyless) answerFranz(a Ask, writes uint32, now time.Time) Showing {
	hiding, hasty := k.showing == ShowLocal, now.Sub(k.asked) < franzPollGap
	if hiding && hasty {
		k.backOff(now)
	}
	informed := k.franz.informed && a.Leaders == k.leaders && (!hiding || now.Sub(k.since) < recheckAfter)
	k.franz.informed = true
	if a.Worthwhile && informed && !hasty && writes&wrote != 0 && !now.Before(k.restUntil) {
		return ShowLocal
	}
	return ShowAll
}

// WriteFailed notes a write that the client will send again.
func (k *Keyless) WriteFailed(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.library == FranzGo {
		k.franz.informed = false
		k.restFor(franzFailureLasts, now)
	}
}

// ProducerStarted notes an InitProducerId, with which an idempotent producer begins.
func (k *Keyless) ProducerStarted(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.library == FranzGo && k.showing == ShowLocal {
		k.backOff(now)
	}
}
