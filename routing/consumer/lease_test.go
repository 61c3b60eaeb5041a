package consumer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/library"
)

func TestLeaseOfAnyLengthIsRenewedWithNoRecords(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.end = 10
	r.expect("first sight", success, records, goTo(2))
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

func TestRecordsThatCameWithTheHintAreNoSignOfALease(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.end = 10
	r.expect("first sight", success, records, goTo(2))
	r.offset = 10
	if r.request(false); r.withheld {
		t.Fatal("records are withheld")
	}
	r.expect("bounced", success, records, success)
}

func TestPartitionWithheldForNothingIsReadAgain(t *testing.T) {
	r := newCluster().connect(t, 1)
	r.expect("first sight", success, records, goTo(2))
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

func TestSlowLibraryGetsASmallStartBeforeItsHint(t *testing.T) {
	connect := func() *reader { return newCluster().dial(t, proven|library.SlowToRefetch, 1).start() }
	r := connect()
	r.expect("first records", success, records, success)
	r.expect("the same again", success, records, goTo(2))
	r = connect()
	r.expect("first records", success, records, success)
	r.offset += 100
	if r.request(false); !r.withheld {
		t.Fatal("the hint after a small start comes with records")
	}
	r.expect("next", refused, empty, goTo(2))
	connect().expect("nothing to drop", success, empty, goTo(2))
	r = connect()
	if v := r.Steer(r.topic(), Fetched{Answer: success, RecordBytes: smallStart + 1}, r.now); v.Move != Hint {
		t.Error("a backlog is not moved at once")
	}
}
