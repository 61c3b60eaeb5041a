package producer

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/library"
)

// asker is one process that asks for Metadata.
type asker struct {
	t   *testing.T
	k   *Keyless
	now *time.Time
	Ask
}

func newAsker(t *testing.T, library Library) *asker {
	return &asker{t, &Keyless{}, new(time.Unix(1e9, 0)), Ask{Library: library, Worthwhile: true}}
}

// sibling is a new process with the same address and client.id.
func (a *asker) sibling() *asker {
	other := *a
	other.CorrelationID = 0
	return &other
}

func (a *asker) after(gap time.Duration) Showing {
	*a.now = a.now.Add(gap)
	a.CorrelationID++
	return a.k.Answer(a.Ask, *a.now)
}

func (a *asker) expect(why string, gap time.Duration, want Showing) {
	a.t.Helper()
	if got := a.after(gap); got != want {
		a.t.Fatalf("%s: got showing %d, want %d", why, got, want)
	}
}

// obey asks again for as long as Java would, with a backoff that doubles up to limit.
func (a *asker) obey(backoff, limit time.Duration) (last Showing, took time.Duration) {
	start := *a.now
	for last = a.after(0); last == ShowAllAndAsk; backoff = min(2*backoff, limit) {
		last = a.after(backoff)
	}
	return last, a.now.Sub(start)
}

func hiddenJava(t *testing.T) *asker {
	a := newAsker(t, Java)
	a.k.Wrote(true)
	if last, took := a.obey(100*time.Millisecond, time.Second); last != ShowLocal || took > 5*time.Second {
		t.Fatalf("a default producer got showing %d after %s", last, took)
	}
	return a
}

func hiddenFranz(t *testing.T) *asker {
	a := newAsker(t, FranzGo)
	a.expect("the first request", 0, ShowAll)
	a.k.ProducerStarted(*a.now)
	a.k.Wrote(false)
	a.expect("the second request", 5*time.Second, ShowLocal)
	return a
}

func TestKeylessLibrary(t *testing.T) {
	for software, want := range map[[2]string]Library{
		{"apache-kafka-java", "4.2.0"}: Java, {"apache-kafka-java", "7.6.0-ccs"}: Java, {"apache-kafka-java", "2.7.2"}: NoLibrary,
		{"kgo", "v1.22.5"}: FranzGo, {"kgo", "v1.21.3"}: NoLibrary, {"kgo", "unknown"}: NoLibrary,
		{"librdkafka", "2.8.0"}: NoLibrary, {"", ""}: NoLibrary,
	} {
		if got := KeylessLibrary(library.Lookup(software[0], software[1])); got != want {
			t.Errorf("%q: got %d, want %d", software, got, want)
		}
	}
}

func TestJavaIsNotHiddenFromInDoubt(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		writes         []bool
		backoff, limit time.Duration
	}{
		"it never writes":            {nil, 100 * ms, time.Second},
		"it writes only remotely":    {[]bool{false}, 100 * ms, time.Second},
		"its backoff is long":        {[]bool{true}, 10 * time.Second, 10 * time.Second},
		"its backoff is middling":    {[]bool{true}, 3 * time.Second, 3 * time.Second},
		"its backoff grows":          {[]bool{true}, 100 * ms, time.Minute},
		"its backoff grows from 1ms": {[]bool{true}, ms, time.Minute},
	} {
		a := newAsker(t, Java)
		for _, local := range test.writes {
			a.k.Wrote(local)
		}
		if last, took := a.obey(test.backoff, test.limit); last != ShowAll || took > 65*time.Second {
			t.Errorf("%s: got showing %d after %s", name, last, took)
		}
	}
}

func TestJavaWaitingRecordIsReleased(t *testing.T) {
	a := hiddenJava(t)
	a.expect("a periodic refresh", 5*time.Minute, ShowLocal)
	a.expect("a keyed record", time.Minute, ShowLocal)
	a.expect("its second request", time.Second, ShowAllAndAsk)
	a.k.Wrote(false)
	a.expect("after a remote write", time.Second, ShowAllAndAsk)
	a.k.Wrote(true)
	a.expect("after a local write", time.Second, ShowLocal)
}

func TestJavaThatAlsoWritesElsewhereIsHiddenFromLater(t *testing.T) {
	a := newAsker(t, Java)
	for range 11 {
		a.k.Wrote(true)
		a.k.Wrote(false)
		a.expect("while there may be a better moment", time.Second, ShowAllAndAsk)
	}
	a.k.Wrote(true)
	a.k.Wrote(false)
	a.expect("with none", time.Second, ShowLocal)
}

func TestJavaWithSteadyKeyedRecordsIsLeftAloneForLongerAndLonger(t *testing.T) {
	a := hiddenJava(t)
	for _, rest := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
		for asked := 0; a.after(time.Second) != ShowAll; asked++ {
			if asked > 2*maxRounds {
				t.Fatal("the rounds never end")
			}
		}
		a.expect("during the rest", rest-time.Second, ShowAll)
		a.expect("after it", time.Second, ShowAllAndAsk)
	}
}

func TestNewJavaProcessMustProveItself(t *testing.T) {
	for _, gap := range []time.Duration{time.Second, time.Hour} {
		a := hiddenJava(t).sibling()
		a.expect("its first request", gap, ShowAllAndAsk)
		a.expect("its second", time.Second, ShowAllAndAsk)
		a.expect("a slow one", 10*time.Second, ShowAll)
	}
}

// However requests interleave, one that follows a hidden answer closely gets every leader.
func TestQuickSecondRequestAlwaysReveals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, first := range []*asker{hiddenJava(t), hiddenFranz(t)} {
		processes, hidden := []*asker{first, first.sibling()}, 0
		for range 20_000 {
			a := processes[random.IntN(50)/49]
			a.k.Wrote(random.IntN(3) > 0)
			gap := []time.Duration{250 * time.Millisecond, time.Second, time.Second, 6 * time.Second, time.Hour}[random.IntN(5)]
			if was := a.k.Hiding(); a.after(gap) == ShowLocal {
				if hidden++; was && gap <= time.Second {
					t.Fatalf("library %d was hidden from twice within %s", a.Library, gap)
				}
			}
		}
		if hidden == 0 {
			t.Errorf("library %d was never hidden from", first.Library)
		}
	}
}

func TestFranzSeesEveryLeaderAgain(t *testing.T) {
	for name, happen := range map[string]func(*asker){
		"a leader moves":          func(a *asker) { a.Leaders++ },
		"a write fails":           func(a *asker) { a.k.WriteFailed(*a.now) },
		"another producer starts": func(a *asker) { a.k.ProducerStarted(*a.now) },
		"another library asks":    func(a *asker) { a.k.Answer(Ask{Library: Java}, *a.now) },
		"another process asks":    func(a *asker) { a.sibling().expect("the other", 2*time.Second, ShowAll) },
		"a long time passes":      func(a *asker) { *a.now = a.now.Add(recheckAfter) },
	} {
		a := hiddenFranz(t)
		a.expect("a poll", 5*time.Second, ShowLocal)
		happen(a)
		a.expect(name, 5*time.Second, ShowAll)
		a.expect("well after "+name, 5*time.Minute, ShowLocal)
	}
}
