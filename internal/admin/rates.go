package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// month is the 730 hours that clouds bill as one.
const month = 730 * time.Hour

// Cost is an amount of cross-zone traffic.
type Cost struct {
	// TotalBytes runs from the start of the proxy, or of the client.
	TotalBytes      float64 `json:"total_bytes"`
	BytesPerSecond  float64 `json:"bytes_per_second"`
	DollarsPerMonth float64 `json:"dollars_per_month"`
}

// NewCost prices a month at this rate.
func NewCost(totalBytes, bytesPerSecond, pricePerGB float64) Cost {
	return Cost{totalBytes, bytesPerSecond, bytesPerSecond * month.Seconds() / bytesPerGB * pricePerGB}
}

// ReasonCost is what still crosses for one reason.
type ReasonCost struct {
	Explanation
	Cost
}

// Route is the traffic from clients in one zone, through proxies in one, to brokers in one.
type Route struct {
	ClientZone string  `json:"client_zone"`
	ProxyZone  string  `json:"proxy_zone"`
	BrokerZone string  `json:"broker_zone"`
	ToBroker   float64 `json:"to_broker_bytes_per_second"`
	ToClient   float64 `json:"to_client_bytes_per_second"`
}

// Point is the rates over one interval, which ends At.
type Point struct {
	At        time.Time `json:"at"`
	Saved     float64   `json:"saved_bytes_per_second"`
	Remaining float64   `json:"remaining_bytes_per_second"`
}

// window turns the counters of two samples into rates.
type window struct {
	from, to   sample
	pricePerGB float64
}

func (w window) length() time.Duration { return w.to.at.Sub(w.from.at) }

func (w window) rate(before, after float64) float64 { return perSecond(after-before, w.length()) }

func (w window) costOf(part func(proxy.Savings) float64) Cost {
	total := part(w.to.Savings)
	return NewCost(total, w.rate(part(w.from.Savings), total), w.pricePerGB)
}

func netSaved(s proxy.Savings) float64 { return float64(s.Net()) }

func knownRemaining(s proxy.Savings) float64 { return float64(s.Sums().Remaining) }

func remainingFor(reason routing.Reason) func(proxy.Savings) float64 {
	return func(s proxy.Savings) float64 { return float64(s.Remaining[reason]) }
}

// reasons lists every reason, the dearest first.
func (w window) reasons() []ReasonCost {
	var list []ReasonCost
	for reason := routing.Local + 1; reason < routing.NumReasons; reason++ {
		list = append(list, ReasonCost{explain(reason), w.costOf(remainingFor(reason))})
	}
	slices.SortStableFunc(list, func(a, b ReasonCost) int { return cmp.Compare(b.BytesPerSecond, a.BytesPerSecond) })
	return list
}

func (w window) routes() []Route {
	zonesOf := func(t proxy.Traffic) Route {
		return Route{ClientZone: t.ClientZone, ProxyZone: t.ProxyZone, BrokerZone: t.BrokerZone}
	}
	earlier := map[Route]proxy.Traffic{}
	for _, t := range w.from.Traffic {
		earlier[zonesOf(t)] = t
	}
	list := []Route{}
	for _, t := range w.to.Traffic {
		route := zonesOf(t)
		before := earlier[route]
		route.ToBroker, route.ToClient = w.rate(float64(before.ToBroker), float64(t.ToBroker)), w.rate(float64(before.ToClient), float64(t.ToClient))
		if route.ToBroker+route.ToClient > 0 {
			list = append(list, route)
		}
	}
	return list
}

func points(samples []sample) []Point {
	list := []Point{}
	for i := 1; i < len(samples); i++ {
		w := window{from: samples[i-1], to: samples[i]}
		list = append(list, Point{samples[i].at, w.costOf(netSaved).BytesPerSecond, w.costOf(knownRemaining).BytesPerSecond})
	}
	return list
}
