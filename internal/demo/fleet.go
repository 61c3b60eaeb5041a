package demo

import (
	"errors"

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
		sum.Traffic, sum.Clients = append(sum.Traffic, s.Traffic...), append(sum.Clients, s.Clients...)
		sum.OpenConnections += s.OpenConnections
		sum.SideConnections += s.SideConnections
		sum.BrokerConnections += s.BrokerConnections
		sum.Savings.Avoided += s.Savings.Avoided
		add(sum.Savings.Remaining, s.Savings.Remaining)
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

func add[K comparable](sum, more map[K]uint64) {
	for key, n := range more {
		sum[key] += n
	}
}
