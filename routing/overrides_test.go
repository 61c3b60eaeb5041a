package routing

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"
)

func TestIndexFindsTheOverridesThatASearchOfAllDoes(t *testing.T) {
	random, matched := rand.New(rand.NewPCG(1, 2)), 0
	text := func(pieces ...string) (s string) {
		for range random.IntN(4) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	addr := func() netip.Addr {
		return netip.MustParseAddr(fmt.Sprintf([]string{"10.0.%d.1", "fd00:%d::1"}[random.IntN(2)], random.IntN(4)))
	}
	for range 200 {
		var plain Policy
		for i := range 10 {
			var globs []string
			for range random.IntN(3) {
				globs = append(globs, text("a", "b", "é", "*", "?", "\xff", "\uFFFD"))
			}
			o := Override{ClientID: NewPatterns(globs...), Zone: fmt.Sprint(i)}
			if random.IntN(2) == 0 {
				o.Source = netip.PrefixFrom(addr(), 22+random.IntN(11))
			}
			plain.Overrides = append(plain.Overrides, o)
		}
		indexed := plain.Indexed()
		for range 50 {
			c := Client{Addr: addr(), ID: text("a", "b", "é", "\xff", "\uFFFD")}
			want := plain.covering(c)
			if matched += len(want); !reflect.DeepEqual(indexed.covering(c), want) {
				t.Fatalf("%+v: got %v, want %v", c, indexed.covering(c), want)
			}
		}
	}
	if matched < 1000 {
		t.Errorf("only %d overrides matched", matched)
	}
}
