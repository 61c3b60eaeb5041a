package estimate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

// Report is an estimate, as --json prints it. Each TotalBytes is over the window.
type Report struct {
	WindowSeconds float64  `json:"window_seconds"`
	PricePerGB    float64  `json:"price_per_gb"`
	Brokers       int      `json:"brokers"`
	Zones         []string `json:"zones"`
	// TopicsSeen and GroupsSeen count the quiet ones too, which the lists leave out.
	TopicsSeen int `json:"topics_seen"`
	GroupsSeen int `json:"groups_seen"`

	Costs
	Selector Selector `json:"selector"`
	// Topics and Groups have the dearest first.
	Topics []Row `json:"topics"`
	Groups []Row `json:"groups"`

	Assumptions []Assumption    `json:"assumptions"`
	Gaps        []watch.Gap     `json:"gaps"`
	Findings    []check.Finding `json:"findings"`
}

// Costs is the cross-zone traffic of a cluster, topic or group. Savable is a part of Reads.
type Costs struct {
	Replication admin.Cost `json:"replication"`
	Writes      admin.Cost `json:"writes"`
	Reads       admin.Cost `json:"reads"`
	Savable     admin.Cost `json:"savable"`
	Ranges      Ranges     `json:"ranges"`
}

// Ranges bound each figure, whatever the zones and paces that could not be seen.
type Ranges struct {
	Replication Range `json:"replication"`
	Writes      Range `json:"writes"`
	Reads       Range `json:"reads"`
	Savable     Range `json:"savable"`
}

// Range is in dollars a month.
type Range struct {
	Low  float64 `json:"low_dollars_per_month"`
	High float64 `json:"high_dollars_per_month"`
}

// Row is one topic or group.
type Row struct {
	Name string `json:"name"`
	Costs
}

// Selector is what Kafka's own follower reads would do, with no proxy.
type Selector struct {
	State watch.Selector `json:"state"`
	// Savable is the part of the saving that comes from Groups whose members share a zone or name theirs.
	Savable admin.Cost `json:"savable"`
	Groups  []string   `json:"groups"`
	Advice  string     `json:"advice"`
}

func (c Costs) bytesPerSecond() float64 {
	return c.Replication.BytesPerSecond + c.Writes.BytesPerSecond + c.Reads.BytesPerSecond
}

func (e *estimator) cost(bytesPerSecond float64) admin.Cost {
	return admin.NewCost(bytesPerSecond*e.window.Length.Seconds(), bytesPerSecond, e.PricePerGB)
}

func (e *estimator) rangeOf(b bounds) Range {
	return Range{e.cost(min(b.low, b.likely)).DollarsPerMonth, e.cost(max(b.high, b.likely)).DollarsPerMonth}
}

func (e *estimator) costs(t traffic) Costs {
	return Costs{
		e.cost(t.replication.likely), e.cost(t.writes.likely), e.cost(t.reads.likely), e.cost(t.savable.likely),
		Ranges{e.rangeOf(t.replication), e.rangeOf(t.writes), e.rangeOf(t.reads), e.rangeOf(t.savable)},
	}
}

func (e *estimator) appendRow(rows []Row, name string, t traffic) []Row {
	if t.replication.high+t.writes.high+t.reads.high == 0 {
		return rows
	}
	return append(rows, Row{name, e.costs(t)})
}

func (e *estimator) report() Report {
	r := Report{
		WindowSeconds: e.window.Length.Seconds(), PricePerGB: e.PricePerGB, Brokers: len(e.window.Racks), Zones: e.zones.names,
		TopicsSeen: len(e.topics), GroupsSeen: len(e.groups), Topics: []Row{}, Groups: []Row{},
		Assumptions: e.assumptions(), Gaps: e.window.Gaps, Findings: append([]check.Finding{}, e.Findings...),
	}
	var total traffic
	for topic, t := range e.topics {
		total.add(*t)
		r.Topics = e.appendRow(r.Topics, topic.Name, *t)
	}
	for group, t := range e.groups {
		r.Groups = e.appendRow(r.Groups, group.Name, *t)
	}
	for _, rows := range [][]Row{r.Topics, r.Groups} {
		slices.SortFunc(rows, func(a, b Row) int {
			return cmp.Or(cmp.Compare(b.bytesPerSecond(), a.bytesPerSecond()), cmp.Compare(a.Name, b.Name))
		})
	}
	r.Costs, r.Selector = e.costs(total), e.selector(total)
	return r
}

func (e *estimator) selector(total traffic) Selector {
	s := Selector{State: e.window.Selector, Savable: e.cost(total.bySelector), Groups: []string{}}
	for group, t := range e.groups {
		if t.bySelector > 0 {
			s.Groups = append(s.Groups, group.Name)
		}
	}
	slices.Sort(s.Groups)
	if total.savable.likely <= 0 {
		return s
	}
	const setClass = "replica.selector.class=" + watch.RackAwareSelector
	s.Advice = "Kafka can keep the same reads local for free, if each consumer sets client.rack to its own zone" + map[watch.Selector]string{
		watch.SelectorByRack:  ": the brokers already have the rack-aware selector.",
		watch.SelectorOff:     " and the brokers are restarted with " + setClass + ".",
		watch.SelectorUnknown: " and the brokers have " + setClass + ".",
	}[s.State]
	if total.bySelector > 0 {
		s.Advice += fmt.Sprintf(" For %s a month of the saving that is easy, as the members share one zone or name theirs already.", dollars(s.Savable.DollarsPerMonth))
	}
	return s
}
