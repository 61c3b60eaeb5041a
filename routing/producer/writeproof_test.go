package producer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

func TestOnlyAWriteAwayFromTheLeaderProvesABroker(t *testing.T) {
	id, now := [16]byte{1}, time.Unix(1e9, 0)
	key, move := topology.TopicKey{ID: id}, LeaderMove{Index: 3, From: 0, Epoch: 7, To: 1}
	for name, test := range map[string]struct {
		then   func(*Leaderless)
		asked  LeaderMove
		proven bool
	}{
		"no write":              {func(*Leaderless) {}, move, false},
		"a write":               {func(l *Leaderless) { l.Stored(key, 3, 1) }, move, true},
		"another partition's":   {func(l *Leaderless) { l.Stored(key, 2, 1) }, move, false},
		"another broker's":      {func(l *Leaderless) { l.Stored(key, 3, 2) }, move, false},
		"it may have led since": {func(l *Leaderless) { l.Stored(key, 3, 1) }, LeaderMove{3, 0, 9, 1}, false},
		"a later trial": {func(l *Leaderless) {
			l.Stored(key, 3, 1)
			l.Found("t", id, true, now.Add(time.Hour))
		}, move, true},
		"a refusal, long ago": {func(l *Leaderless) {
			l.Stored(key, 3, 1)
			l.Refused(key, now)
			l.Found("t", id, true, now.Add(time.Hour))
		}, move, false},
	} {
		var l Leaderless
		if l.Allows("t", id, move, true, now) || l.AwaitsWrites(now) {
			t.Error("a move is allowed before the trial")
		}
		l.Found("t", id, true, now)
		if !l.Allows("t", id, move, true, now) || !l.AwaitsWrites(now) {
			t.Error("a client that hears of errors is not shown the move")
		}
		test.then(&l)
		if got := l.Allows("t", id, test.asked, false, now); got != test.proven {
			t.Errorf("%s: proven is %t", name, got)
		}
	}
}
