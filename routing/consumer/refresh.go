package consumer

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Metadata cannot be asked for less than whole topics and all brokers, and a fleet has thousands of connections.
// So it is asked for on evidence: a first read, an error, a move, or a silent follower. Otherwise only records pay for it.
const (
	// refreshEvery is the most often that a broker is asked with no evidence, and how long a description counts as fresh.
	refreshEvery = 3 * time.Second
	// routedRefreshEvery lets a routed partition leave a follower within three seconds of the cluster knowing.
	routedRefreshEvery = 2 * time.Second
	// doubtLasts bounds the quick refreshes after an error, if no success ends them.
	doubtLasts = 10 * time.Second
	// hopeLasts is longer than a broker takes to restart.
	hopeLasts = 10 * time.Minute
	// longestUnrefreshed is for a partition that stays on a follower with no records. A client's own Metadata comes sooner.
	longestUnrefreshed = 15 * time.Minute
)

// Refresher decides when one Consumer's topics are to be asked about, and shares its lock.
type Refresher struct {
	c      *Consumer
	budget budget
	trials trials
	// reading lists the topics that were in the fetch at the last review.
	reading []*FetchedTopic
	// stranded is when records last crossed for lack of a local broker or replica.
	stranded time.Time
}

// Refresher gives the one that carries out a FetchPlan's questions.
func (c *Consumer) Refresher() *Refresher { return &c.refresher }

// want is why a topic is to be asked about, from the weakest reason.
type want uint8

const (
	// inPassing: only if the budget covers it.
	inPassing want = iota
	// onEvidence: the budget may be overdrawn.
	onEvidence
	// atAnyCost: a read cannot be judged without it.
	atAnyCost
)

func (t *FetchedTopic) olderThan(age time.Duration, now time.Time) bool {
	info := t.shared.Info()
	return info == nil || now.Sub(info.Heard) > age
}

// suspect has the topic asked about ahead of this request, unless its description is fresh.
func (r *Refresher) suspect(t *FetchedTopic, why want, now time.Time) {
	if why > t.wanted && t.olderThan(refreshEvery, now) {
		t.wanted, r.c.planned = why, time.Time{}
	}
}

func (t *FetchedTopic) inDoubt(now time.Time) bool {
	return t.asked.Before(t.doubted) || now.Sub(t.doubted) < doubtLasts && now.Sub(t.asked) >= planEvery
}

// needsLayout reports whether leaders and replicas make any difference: to a return, or to the reason for bytes.
func (r *Refresher) needsLayout() bool {
	return r.c.managed || r.c.situation.Crossing(routing.Moving) == routing.Moving
}

// mayGainByNews reports whether a change in the cluster could move the client, though nothing shows it.
func (r *Refresher) mayGainByNews() bool {
	c := r.c
	s := &c.situation
	hasWay := c.mayHint() || !c.request.LoginIsUnique
	return c.following || s.Mode == routing.Steer && hasWay && s.Broker.Rack != s.Zone && slices.Contains(s.Brokers.Racks(), s.Zone)
}

// awaitsFollower reports whether a client that was lately steered has records that cross for lack of a local replica.
func (r *Refresher) awaitsFollower(now time.Time) bool {
	c := r.c
	a := c.situation.Activity
	wasSteered := a.followed.Within(hopeLasts, now) || a.hinted.Within(hopeLasts, now) || c.router != nil && now.Sub(c.router.split) < hopeLasts
	return wasSteered && now.Sub(r.stranded) < refreshEvery
}

// planRefresh follows a review, which has listed the topics that are being read.
func (r *Refresher) planRefresh(plan *FetchPlan, now time.Time) {
	c := r.c
	s, cost := &c.situation, listingCost(c.situation.Brokers)
	for _, t := range r.reading {
		cost += t.cost()
	}
	r.budget.limit(cost)
	overdraws := r.budget.mayOverdraw(cost)
	silent := r.planProbes(plan, overdraws, now)
	every, paidFor := refreshEvery, r.mayGainByNews() && (r.budget.affords(cost) || r.awaitsFollower(now) && r.budget.mayOverdrawInHope(cost))
	if silent {
		every = quietWait
	} else if c.router.active(now) {
		every = routedRefreshEvery
	}
	// A follower that has given cause for doubt is not the one to ask.
	asked := s.Broker.ID
	if !silent && len(plan.Probes) == 0 {
		plan.RefreshAt = c.router.idleFollower(now)
	}
	if plan.RefreshAt != nil {
		asked = plan.RefreshAt.Broker.ID
	}
	for _, t := range r.reading {
		lapsed := t.undescribed && r.needsLayout() || t.away && t.olderThan(longestUnrefreshed, now)
		urgent := t.wanted == atAnyCost || t.wanted == onEvidence && overdraws || t.inDoubt(now)
		if t.wanted = inPassing; urgent {
			plan.RefreshAt = nil
		}
		if urgent || (silent || paidFor || lapsed) && s.View.ClaimRefresh(t.shared, asked, every, now) {
			r.ask(plan, t, now)
		}
	}
}

func (r *Refresher) ask(plan *FetchPlan, t *FetchedTopic, now time.Time) {
	if len(plan.Refresh) == 0 {
		r.budget.spend(listingCost(r.c.situation.Brokers))
	}
	r.budget.spend(t.cost())
	t.asked, plan.Refresh = now, append(plan.Refresh, t.key)
}

// RefreshAll adds every topic that is being read to the plan, after a probe has shown a change.
func (r *Refresher) RefreshAll(plan *FetchPlan, now time.Time) {
	if c := r.c; c.following {
		// A return may be due, and can begin only with the next request.
		plan.MaxWait, c.waited, c.planned = 0, 0, time.Time{}
	}
	plan.Refresh = []topology.TopicKey{}
	for _, t := range r.reading {
		r.ask(plan, t, now)
	}
}

// Refreshed notes that the broker has answered the last Plan's Refresh.
func (r *Refresher) Refreshed() {
	for _, t := range r.reading {
		t.answered = t.asked
	}
	r.c.router.reconsider()
}
