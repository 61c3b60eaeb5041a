package stats

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Dimension is something to count bytes by.
type Dimension uint8

// The dimensions.
const (
	Topic Dimension = iota
	Group
	User
	NumDimensions
)

var dimensionNames = [NumDimensions]string{"topic", "group", "user"}

func (d Dimension) String() string { return dimensionNames[d] }

// ParseDimension is the inverse of Dimension.String.
func ParseDimension(name string) (Dimension, error) {
	if i := slices.Index(dimensionNames[:], name); i >= 0 {
		return Dimension(i), nil
	}
	return 0, fmt.Errorf("%q is nothing to count by: use topic, group or user", name)
}

// Names are whose some bytes are. One that is empty counts as NoName.
type Names [NumDimensions]string

const (
	// NoName stands for bytes that have no topic, group or user.
	NoName = "none"
	// OtherName stands for names that are past the limit, or cannot be told.
	OtherName = "other"
	// forgetNameAfter lets groups that come and go make room.
	forgetNameAfter = time.Hour
)

// Named is what has been counted under one name.
type Named struct {
	Savings Savings
	Reading
}

// breakdown splits the totals by one dimension.
type breakdown struct {
	limit    int
	accounts map[string]*account
	// credited is how much of the whole estimate has been shared out, and swept when idle names were last looked for.
	credited uint64
	swept    time.Time
}

type account struct {
	Meter
	credited uint64
}

// add reports false if the name had no room.
func (b *breakdown) add(name string, e *Entry) (fits bool) {
	name = cmp.Or(name, NoName)
	if b.accounts[name] == nil && b.isFull() && e.To.Sub(b.swept) > markEvery {
		b.swept = e.To
		maps.DeleteFunc(b.accounts, func(name string, a *account) bool { return !isReserved(name) && e.To.Sub(a.last) > forgetNameAfter })
	}
	if fits = b.accounts[name] != nil || !b.isFull(); !fits {
		name = OtherName
	}
	if b.accounts[name] == nil {
		b.accounts[name] = &account{}
	}
	b.accounts[name].Add(e)
	return fits
}

func newBreakdown(limit int) *breakdown {
	return &breakdown{limit: limit, accounts: map[string]*account{NoName: {}, OtherName: {}}}
}

func isReserved(name string) bool { return name == NoName || name == OtherName }

func (b *breakdown) isFull() bool { return len(b.accounts)-2 >= b.limit }

// credit shares out the growth of the whole estimate. Each name's own can fall, which a counter may not, so
// the best that each has reached would add up to too much.
func (b *breakdown) credit(estimated uint64) {
	owedTo := func(a *account) uint64 { return a.total.gain() - min(a.credited, a.total.gain()) }
	var owed uint64
	for _, a := range b.accounts {
		owed += owedTo(a)
	}
	left := estimated - b.credited
	part := min(float64(left)/float64(max(owed, 1)), 1)
	for _, a := range b.accounts {
		share := min(uint64(part*float64(owedTo(a))), left)
		a.credited, left = a.credited+share, left-share
	}
	b.accounts[OtherName].credited += left
	b.credited = estimated
}

func (b *breakdown) read(now time.Time) map[string]Named {
	named := make(map[string]Named, len(b.accounts))
	for name, a := range b.accounts {
		named[name] = Named{a.total.savings(a.credited), a.Read(now)}
	}
	return named
}
