package twins

import (
	"slices"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// endRounds is how often each case races a write.
const endRounds = 6

// An endVariant is one way to read to the end.
type endVariant struct {
	name    string
	options app.Options
	prepare func(*topic)
}

func endVariants() []endVariant {
	const fetchBytes = 128 << 10
	little := func(tp *topic) { tp.write(1) }
	committed := app.Options{ReadCommitted: true}
	return []endVariant{
		{"default", app.Options{}, little},
		{"short-wait", app.Options{FetchWait: 100 * time.Millisecond}, little},
		{"backlog", app.Options{MaxPartitionFetchBytes: fetchBytes}, func(tp *topic) { tp.write(3 * fetchBytes / valueSize) }},
		{"committed", committed, func(tp *topic) { tp.writeTransactions() }},
	}
}

// ends reads to the end right after a write, which the follower holds but does not yet know to be committed.
func (s site) ends(t *testing.T) {
	// On a quiet cluster a follower learns that up to 500 ms late. Here, other cases' writes would tell it sooner.
	for _, b := range s.Brokers {
		if b.Zone == home {
			b.DelayReplication(t, 250*time.Millisecond)
		}
	}
	for _, variant := range endVariants() {
		// kafka-go hangs up 25 ms after a short wait, with or without a proxy, so it runs before the others load the machine.
		first := func(l app.Library) bool { return l.Name == "kafka-go" && variant.options.FetchWait != 0 }
		if slices.ContainsFunc(libraries(), first) {
			t.Run("alone", func(t *testing.T) { s.each(t, variant.name, first, func(tr *trial) { readToEnds(tr, variant) }) })
		}
		can := func(l app.Library) bool { return !first(l) && (l.ReadsCommitted || !variant.options.ReadCommitted) }
		s.each(t, variant.name, can, func(tr *trial) { readToEnds(tr, variant) })
	}
	s.kcatEnds(t)
}

func readToEnds(tr *trial, variant endVariant) {
	tr.options, tr.groupless = variant.options, tr.library.Seeks && tr.library.Assigns
	tr.createTopic(tr.ledElsewhere(2))
	variant.prepare(tr.topic)
	tr.join(joiner{library: tr.library, zone: home, after: func() { tr.topic.write(1) }})
	tr.awaitEnds()

	// Most programs start too slowly to meet the lag, so a running one begins again.
	if seeks(tr.library) {
		tr.awaitFollower()
		for range endRounds {
			writeAndRewind(tr)
			tr.awaitEnds()
		}
	}
	tr.requireAgreement()
}

func writeAndRewind(tr *trial) {
	tr.mark()
	for _, tw := range tr.twins {
		m := tw.newest()
		m.raced = append(m.raced, [2]int{m.mark, m.mark})
	}
	tr.topic.write(1)
	tr.seek((*app.App).SeekToStart)
	for _, tw := range tr.twins {
		m := tw.newest()
		m.raced[len(m.raced)-1][1] = m.mark
	}
}
