package producer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

func TestLocalLeadersAreEvenAndStable(t *testing.T) {
	const partitions = 12_000
	counts, moved := map[int32]int{}, 0
	for p := range int32(partitions) {
		leader := LocalLeader("orders", p, []int32{1, 4, 7})
		counts[leader]++
		if again := LocalLeader("orders", p, []int32{7, 1, 4}); again != leader {
			t.Fatalf("partition %d: %d or %d, by the order of the brokers", p, leader, again)
		}
		switch grown := LocalLeader("orders", p, []int32{1, 4, 7, 10}); grown {
		case leader:
		case 10:
			moved++
		default:
			t.Fatalf("partition %d moved from %d to %d, though both stayed", p, leader, grown)
		}
	}
	within := func(got, want int) bool { return got > want*95/100 && got < want*105/100 }
	if !within(counts[1], partitions/3) || !within(counts[4], partitions/3) || !within(moved, partitions/4) {
		t.Errorf("the brokers lead %v, and a fourth takes %d", counts, moved)
	}
	if got := LocalLeader("orders", 0, nil); got != topology.NoBrokerID {
		t.Errorf("with no brokers: %d", got)
	}
}

func TestLeaderlessFindings(t *testing.T) {
	var l Leaderless
	id, now := [16]byte{1}, time.Unix(1e9, 0)
	expect := func(when string, proven, due bool) {
		t.Helper()
		if l.Proven("t", id) != proven || l.AnyProven() != proven || l.Due("t", id, now) != due {
			t.Fatalf("%s: want proven %t and due %t", when, proven, due)
		}
	}
	expect("at first", false, true)
	l.Found("t", id, true, now)
	expect("once served", true, false)
	if l.Proven("t", [16]byte{2}) {
		t.Error("a topic made anew inherits the proof")
	}
	now = now.Add(2 * findingLasts)
	expect("later", true, true)
	if name, ended := l.Refused(topology.TopicKey{ID: id}, now); name != "t" || !ended {
		t.Errorf("a refused write gave %q, %t", name, ended)
	}
	now = now.Add(2 * findingLasts)
	l.Found("t", id, true, now)
	expect("after a refused write", false, false)
	now = now.Add(refusalLasts)
	if l.Found("t", id, false, now) || !l.Found("u", [16]byte{}, false, now) {
		t.Error("want each refusal reported once")
	}
}

func TestATopicThatIsRefusedOnceIsSoonTriedAgain(t *testing.T) {
	var l Leaderless
	now := time.Unix(1e9, 0)
	for _, due := range []bool{true, false} {
		l.Found("t", [16]byte{}, false, now)
		if now = now.Add(2 * firstRefusalLasts); l.Due("t", [16]byte{}, now) != due {
			t.Errorf("want due %t", due)
		}
	}
}
