package consumer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/library"
)

func TestLeaseOfAnyLengthIsRenewedWithNoRecords(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.end = 10
	r.expect("first sight", success, empty, goTo(2))
	for _, lease := range []time.Duration{time.Second, 6 * time.Second, time.Hour} {
		r.wait(lease)
		r.offset += 100
		if r.request(false); !r.withheld {
			t.Fatalf("after %s, the leader sends records", lease)
		}
		r.expect("renewed", refused, empty, goTo(2))
	}
	if r.request(false); r.withheld {
		t.Fatal("records are withheld from a client that the follower did not serve")
	}
	r.expect("bounced", success, records, success)
}

func TestOffsetsThatTheLeaderHadAtTheHintAreNoSignOfALease(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.end = 10
	r.expect("first sight", success, empty, goTo(2))
	r.offset = 10
	if r.request(false); r.withheld {
		t.Fatal("records are withheld")
	}
	r.expect("bounced", success, records, success)
}

func TestPartitionWithheldForNothingIsReadAgain(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expect("first sight", success, empty, goTo(2))
	r.offset = 100
	r.request(false)
	r.say(1, 1, 0, 1, 3)
	r.expect("the follower has just left the ISR", refused, empty, success)
	if !r.request(true).ForceFull {
		t.Error("the broker's session goes on refusing the partition")
	}
	r.request(false)
	r.expect("the broker's own error", refused, empty, refused)
}

func TestHintNeverComesWithRecords(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expect("the topic was not yet described", success, records, success)
	r.expectHint("the next fetch")
}

func TestSlowLibraryIsNotKeptFromItsFirstHintsByALongPoll(t *testing.T) {
	r := newCluster().dial(t, proven|library.SlowToRefetch, 2)
	for _, want := range []time.Duration{planEvery, longPoll} {
		if got := r.request(false).MaxWait; got != want {
			t.Errorf("waits %s, want %s", got, want)
		}
		r.say(2, 2, 0, 1, 2, 3)
		r.wait(firstHintsWithin)
	}
}
