package consumer

import (
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/moment"
)

// quotaLasts is how long a client stays on the leaders after it was last throttled.
const quotaLasts = 5 * time.Minute

// Activity is what one client's connections to this replica tell each other. The
// zero value is ready, and safe for concurrent use.
type Activity struct {
	throttled, lookedUp moment.Moment
	// followed is when a follower last gave it records on a busy connection, and
	// staying when that last had earned so much that it could not be returned soon.
	followed, staying moment.Moment
	// hinted is when it was last hinted, and earned how long it had then earned at its follower.
	hinted moment.Moment
	earned atomic.Int64

	impatience impatience
}

// Throttled notes a Fetch response with a throttle time.
func (a *Activity) Throttled(now time.Time) { a.throttled.Set(now) }

// LookedUpOffsets notes a request for where to read from, with which a read may begin.
func (a *Activity) LookedUpOffsets(now time.Time) { a.lookedUp.Set(now) }

// metQuota reports whether the client is to read from the leaders. Quotas are per
// broker, so one follower would give it a fraction of what they give together.
func (a *Activity) metQuota(now time.Time) bool { return a.throttled.Within(quotaLasts, now) }
