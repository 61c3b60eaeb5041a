package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

const (
	defaultListed, maxListed = 100, 1000
	// endedAfter lets a job that keeps reconnecting count as one that runs.
	endedAfter = 5 * time.Second
)

// Client is one source address and client.id, with the reason that costs it most.
type Client struct {
	Address    netip.Addr `json:"address"`
	ID         string     `json:"client_id"`
	Software   string     `json:"software"`
	User       string     `json:"user"`
	Group      string     `json:"group"`
	Zone       string     `json:"zone"`
	ZoneSource string     `json:"zone_source"`
	Way        string     `json:"way"`
	// An Ended client has no rates.
	Ended      bool      `json:"ended"`
	LastActive time.Time `json:"last_active,omitzero"`
	Bill
	Explanation
}

// clientQuery picks a page of the clients.
type clientQuery struct {
	search        string
	order         clientOrder
	offset, limit int
}

type clientOrder func(a, b *proxy.ClientStatus) int

var clientOrders = map[string]clientOrder{
	"remaining": func(a, b *proxy.ClientStatus) int { return dearerFirst(&a.Reading, &b.Reading) },
	"saved": func(a, b *proxy.ClientStatus) int {
		return cmp.Compare(perSecond(float64(b.Lately.Saved), b.Span), perSecond(float64(a.Lately.Saved), a.Span))
	},
	"client_id": func(a, b *proxy.ClientStatus) int { return strings.Compare(a.ID, b.ID) },
	"zone":      func(a, b *proxy.ClientStatus) int { return strings.Compare(a.Zone, b.Zone) },
	"way":       func(a, b *proxy.ClientStatus) int { return cmp.Compare(a.Way, b.Way) },
}

func parseClientQuery(values url.Values) (q clientQuery, err error) {
	sort := cmp.Or(values.Get("sort"), "remaining")
	if q.search, q.order = strings.ToLower(strings.TrimSpace(values.Get("search"))), clientOrders[sort]; q.order == nil {
		return q, fmt.Errorf("sort: %q is not one of %s", sort, strings.Join(slices.Sorted(maps.Keys(clientOrders)), ", "))
	}
	if q.offset, err = strconv.Atoi(cmp.Or(values.Get("offset"), "0")); err != nil || q.offset < 0 {
		return q, fmt.Errorf("offset: %q is not a count of clients to skip", values.Get("offset"))
	}
	if q.limit, err = strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(defaultListed))); err != nil || q.limit < 0 || q.limit > maxListed {
		return q, fmt.Errorf("limit: %q is not a count from 0 to %d", values.Get("limit"), maxListed)
	}
	return q, nil
}

func (q clientQuery) matches(c *proxy.ClientStatus) bool {
	return q.search == "" || slices.ContainsFunc([]string{c.ID, c.Addr.String(), c.Software, c.User, c.Group, c.Zone, string(c.Way)},
		func(text string) bool { return strings.Contains(strings.ToLower(text), q.search) })
}

func hasEnded(c *proxy.ClientStatus, now time.Time) bool {
	return c.Connections == 0 && now.Sub(c.Last) > endedAfter
}

// page also counts the clients that match. Those that have ended come last.
func (q clientQuery) page(all []proxy.ClientStatus, now time.Time, pricePerGB float64) (page []Client, matching int) {
	var active, ended []*proxy.ClientStatus
	for i := range all {
		switch c := &all[i]; {
		case !q.matches(c):
		case hasEnded(c, now):
			c.Lately, ended = proxy.Sums{}, append(ended, c)
		default:
			active = append(active, c)
		}
	}
	for _, list := range [][]*proxy.ClientStatus{active, ended} {
		slices.SortFunc(list, func(a, b *proxy.ClientStatus) int {
			if order := q.order(a, b); order != 0 {
				return order
			}
			return cmp.Or(strings.Compare(a.ID, b.ID), a.Addr.Compare(b.Addr))
		})
	}
	found := slices.Concat(active, ended)
	page, shown := []Client{}, found[min(q.offset, len(found)):]
	for _, c := range shown[:min(q.limit, len(shown))] {
		page = append(page, Client{
			Address: c.Addr, ID: c.ID, Software: c.Software, User: c.User, Group: c.Group, Zone: c.Zone, ZoneSource: c.Source.String(), Way: string(c.Way),
			Ended: hasEnded(c, now), LastActive: c.Last, Bill: billOf(&c.Reading, pricePerGB), Explanation: explainTo(c),
		})
	}
	return page, len(found)
}
