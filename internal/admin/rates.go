package admin

import (
	"cmp"
	"net/netip"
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

// Client is one source address and client.id, with the reason that costs it most.
type Client struct {
	Address    netip.Addr `json:"address"`
	ID         string     `json:"client_id"`
	Software   string     `json:"software"`
	Zone       string     `json:"zone"`
	ZoneSource string     `json:"zone_source"`
	Saved      Cost       `json:"saved"`
	Remaining  Cost       `json:"remaining"`
	Explanation
}

// window turns the counters of two samples into rates.
type window struct {
	from, to   sample
	pricePerGB float64
}

// length is never zero: a coarse clock can give both samples one time.
func (w window) length() time.Duration { return max(w.to.at.Sub(w.from.at), time.Millisecond) }

func (w window) rate(before, after float64) float64 { return (after - before) / w.length().Seconds() }

func (w window) cost(before, after float64) Cost {
	return NewCost(after, w.rate(before, after), w.pricePerGB)
}

func netSaved(s proxy.Savings) float64 {
	return float64(s.Net())
}

func allRemaining(s proxy.Savings) (sum float64) {
	for _, n := range s.Remaining {
		sum += float64(n)
	}
	return sum
}

func (w window) totals() (saved, remaining Cost) {
	before, after := w.from.Savings, w.to.Savings
	return w.cost(netSaved(before), netSaved(after)), w.cost(allRemaining(before), allRemaining(after))
}

// reasons lists every reason, the dearest first.
func (w window) reasons() []ReasonCost {
	var list []ReasonCost
	for reason := routing.Local + 1; reason < routing.NumReasons; reason++ {
		list = append(list, ReasonCost{explain(reason), w.cost(float64(w.from.Savings.Remaining[reason]), float64(w.to.Savings.Remaining[reason]))})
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

// clients lists the clients with traffic in the window, the dearest first.
func (w window) clients() []Client {
	list := []Client{}
	for _, c := range w.to.Clients {
		own := window{from: sample{at: w.from.at}, to: sample{at: w.to.at}, pricePerGB: w.pricePerGB}
		own.to.Savings = c.Savings
		same := func(old proxy.ClientStatus) bool {
			return old.Addr == c.Addr && old.ID == c.ID && old.Since.Equal(c.Since)
		}
		if i := slices.IndexFunc(w.from.Clients, same); i >= 0 {
			own.from.Savings = w.from.Clients[i].Savings
		} else if c.Since.Before(w.from.at) {
			// It was not among the dearest then, so only its average is known.
			own.from.at = c.Since
		}
		client := Client{Address: c.Addr, ID: c.ID, Software: c.Software, Zone: c.Zone, ZoneSource: c.Source.String(), Explanation: explain(routing.Local)}
		if client.Saved, client.Remaining = own.totals(); client.Remaining.BytesPerSecond > 0 {
			client.Explanation = own.reasons()[0].Explanation
		} else if client.Saved.BytesPerSecond == 0 {
			continue
		}
		list = append(list, client)
	}
	slices.SortStableFunc(list, func(a, b Client) int { return cmp.Compare(b.Remaining.BytesPerSecond, a.Remaining.BytesPerSecond) })
	return list
}

func points(samples []sample) []Point {
	list := []Point{}
	for i := 1; i < len(samples); i++ {
		saved, remaining := window{from: samples[i-1], to: samples[i]}.totals()
		list = append(list, Point{samples[i].at, saved.BytesPerSecond, remaining.BytesPerSecond})
	}
	return list
}
