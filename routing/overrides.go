package routing

import (
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"
)

// Indexed gives the same Policy, in which the time to resolve a client does not grow with the number of overrides.
// Its Overrides must not change afterwards.
func (p Policy) Indexed() Policy {
	p.index = &overrideIndex{}
	for number, o := range p.Overrides {
		p.index.add(number, o)
	}
	return p
}

// covering lists, in order, the overrides whose client.id, user and source fit c.
func (p *Policy) covering(c Client) (found []Override) {
	keep := func(o *Override) {
		if o.covers(c) {
			found = append(found, *o)
		}
	}
	if p.index == nil {
		for i := range p.Overrides {
			keep(&p.Overrides[i])
		}
		return found
	}
	for _, number := range p.index.candidates(c) {
		keep(&p.Overrides[number])
	}
	return found
}

// overrideIndex files each override under something that a client must have to match it.
type overrideIndex struct {
	byID, byUser byText
	bySource     bySize[netip.Prefix]
	rest         []int
}

// byText files globs under their fixed start or end.
type byText struct{ byStart, byEnd bySize[string] }

// add reports false unless every glob has one.
func (b *byText) add(number int, globs []string) (filed bool) {
	for _, glob := range globs {
		switch start, end := fixedEnds(glob); {
		case len(end) > len(start):
			b.byEnd.add(end, len(end), number)
		case start != "":
			b.byStart.add(start, len(start), number)
		default:
			return false
		}
	}
	return len(globs) > 0
}

func (b *byText) appendFound(found []int, text string) []int {
	found = b.byStart.appendFound(found, func(size int) string { return text[:min(size, len(text))] })
	return b.byEnd.appendFound(found, func(size int) string { return text[max(len(text)-size, 0):] })
}

// bySize holds keys that are a part of a client's id or address, and the lengths that such parts have.
type bySize[K comparable] struct {
	sizes   []int
	numbers map[K][]int
}

func (b *bySize[K]) add(key K, size, number int) {
	if b.numbers == nil {
		b.numbers = map[K][]int{}
	}
	if b.numbers[key] = append(b.numbers[key], number); !slices.Contains(b.sizes, size) {
		b.sizes = append(b.sizes, size)
	}
}

func (b *bySize[K]) appendFound(found []int, part func(size int) K) []int {
	for _, size := range b.sizes {
		found = append(found, b.numbers[part(size)]...)
	}
	return found
}

// fixedEnds gives what all text that matches a glob starts and ends with. U+FFFD matches any byte that is not UTF-8.
func fixedEnds(glob string) (start, end string) {
	const wildcards = "*?\uFFFD"
	glob = strings.ToValidUTF8(glob, "?")
	first := strings.IndexAny(glob, wildcards)
	if first < 0 {
		return glob, ""
	}
	last := strings.LastIndexAny(glob, wildcards)
	_, size := utf8.DecodeRuneInString(glob[last:])
	return glob[:first], glob[last+size:]
}

func (x *overrideIndex) add(number int, o Override) {
	switch {
	case x.byID.add(number, o.ClientID.globs), x.byUser.add(number, o.User.globs):
	case o.Source.IsValid():
		x.bySource.add(o.Source.Masked(), o.Source.Bits(), number)
	default:
		x.rest = append(x.rest, number)
	}
}

// candidates lists, in order, the overrides that may cover c.
func (x *overrideIndex) candidates(c Client) []int {
	found := x.byUser.appendFound(x.byID.appendFound(slices.Clone(x.rest), c.ID), c.User)
	found = x.bySource.appendFound(found, func(bits int) netip.Prefix {
		prefix, _ := c.Addr.Prefix(bits) // one that is too long for the address is in no map
		return prefix
	})
	slices.Sort(found)
	return slices.Compact(found)
}
