//go:build !race

// The race detector would make these 64 MiB several times that.

package proxy_test

import (
	"testing"

	"github.com/zoneproxy/zoneproxy/internal/ending"
)

func TestLargeHeldMessagesShareOneBudget(t *testing.T) {
	const each, budget = 8 << 20, 64 << 20
	_, f := setup(t)
	// A buffer grows fourfold when it is full, so this much claims the whole.
	begun := append(requestFrame(1, "app", fetch(16)), make([]byte, each/2)...)
	copy(begun, declared(each-4))
	var holders []*client
	for range budget/each + 1 {
		c := f.broker(0)
		_, _ = c.Write(begun)
		holders = append(holders, c)
	}
	eventually(t, "one is refused", func() bool { return len(f.warnings()) > 0 })
	equal(t, "counted", f.Snapshot().Failures[ending.DecodeLimit.String()] > 0, true)
	equal(t, "refusal", f.warnings()[0].ContextMap()["error"], "too many large messages are held at once")
	ordinary := f.broker(0)
	ordinary.ask(produce(1, noise(1, 2<<20)))
	ordinary.fetch(fetch(16))
	for _, c := range holders {
		c.Close()
	}
	f.awaitConnections(1)
	ordinary.fetch(wideFetch(each / 2))
}
