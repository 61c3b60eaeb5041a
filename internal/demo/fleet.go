package demo

import (
	"errors"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

// fleet shows the zones' proxies as one, so that one page has the whole picture.
type fleet []zone

func (f fleet) Live() error  { return f.check((*proxy.Server).Live) }
func (f fleet) Ready() error { return f.check((*proxy.Server).Ready) }

func (f fleet) check(one func(*proxy.Server) error) (err error) {
	for _, z := range f {
		err = errors.Join(err, one(z.proxy))
	}
	return err
}

func (f fleet) Snapshot() proxy.Snapshot {
	sum := f[0].proxy.Snapshot()
	sum.ProxyZone = ""
	for _, z := range f[1:] {
		s := z.proxy.Snapshot()
		sum.Traffic = append(sum.Traffic, s.Traffic...)
		sum.OpenConnections += s.OpenConnections
		sum.SideConnections += s.SideConnections
		sum.BrokerConnections += s.BrokerConnections
		addSavings(&sum.Savings, s.Savings)
		for d, byName := range s.By {
			for name, counted := range byName {
				sum.By[d][name] = addNamed(sum.By[d][name], counted)
			}
		}
		add(sum.ZoneSources, s.ZoneSources)
		add(sum.Events, s.Events)
		add(sum.Closes, s.Closes)
		add(sum.Failures, s.Failures)
		for kind, h := range s.Latency {
			total := sum.Latency[kind]
			total.Count, total.Sum = total.Count+h.Count, total.Sum+h.Sum
			add(total.UpTo, h.UpTo)
			sum.Latency[kind] = total
		}
	}
	return sum
}

func (f fleet) Clients(within time.Duration) (all []proxy.ClientStatus) {
	for _, z := range f {
		all = append(all, z.proxy.Clients(within)...)
	}
	return all
}

func addSavings(sum *proxy.Savings, more proxy.Savings) {
	sum.Avoided, sum.Estimated, sum.SteeringWouldAdd = sum.Avoided+more.Avoided, sum.Estimated+more.Estimated, sum.SteeringWouldAdd+more.SteeringWouldAdd
	add(sum.Remaining, more.Remaining)
}

// addNamed keeps the span of sum, and scales the other's recent bytes to it.
func addNamed(sum, more proxy.Named) proxy.Named {
	if sum.Last.IsZero() {
		return more
	}
	addSavings(&sum.Savings, more.Savings)
	sum.Total = addSums(sum.Total, more.Total, 1)
	sum.Lately = addSums(sum.Lately, more.Lately, float64(sum.Span)/float64(max(more.Span, 1)))
	return sum
}

func addSums(a, b proxy.Sums, scale float64) proxy.Sums {
	return proxy.Sums{
		Saved: a.Saved + int64(scale*float64(b.Saved)), Remaining: a.Remaining + uint64(scale*float64(b.Remaining)), Unknown: a.Unknown + uint64(scale*float64(b.Unknown)),
	}
}

func add[K comparable](sum, more map[K]uint64) {
	for key, n := range more {
		sum[key] += n
	}
}
