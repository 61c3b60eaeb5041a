package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

// Bill is what one client or name saves and costs, at the rates of the last minute or two.
type Bill struct {
	Saved     Cost `json:"saved"`
	Remaining Cost `json:"remaining"`
	Unknown   Cost `json:"unknown"`
}

// NamedBill is that of a topic, group or user.
type NamedBill struct {
	Name string `json:"name"`
	Bill
}

// perSecond allows for a coarse clock, which can give a span of zero.
func perSecond(bytes float64, span time.Duration) float64 {
	return bytes / max(span, time.Millisecond).Seconds()
}

func billOf(r *proxy.Reading, pricePerGB float64) Bill {
	cost := func(total, lately float64) Cost { return NewCost(total, perSecond(lately, r.Span), pricePerGB) }
	return Bill{
		Saved:     cost(float64(r.Total.Saved), float64(r.Lately.Saved)),
		Remaining: cost(float64(r.Total.Remaining), float64(r.Lately.Remaining)),
		Unknown:   cost(float64(r.Total.Unknown), float64(r.Lately.Unknown)),
	}
}

func dearerFirst(a, b *proxy.Reading) int {
	crossing := func(r *proxy.Reading) float64 { return perSecond(float64(r.Lately.Remaining+r.Lately.Unknown), r.Span) }
	return cmp.Compare(crossing(b), crossing(a))
}

// namedBills lists the names with any bytes, by what they would cost with no proxy.
func namedBills(byName map[string]proxy.Named, pricePerGB float64) []NamedBill {
	list := []NamedBill{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if r := byName[name].Reading; r.Total != (proxy.Sums{}) {
			list = append(list, NamedBill{strings.ToValidUTF8(name, "\uFFFD"), billOf(&r, pricePerGB)})
		}
	}
	direct := func(b NamedBill) float64 {
		return b.Saved.BytesPerSecond + b.Remaining.BytesPerSecond + b.Unknown.BytesPerSecond
	}
	slices.SortStableFunc(list, func(a, b NamedBill) int { return cmp.Compare(direct(b), direct(a)) })
	return list
}
