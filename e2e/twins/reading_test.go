package twins

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// startOnFollower begins a trial with a consumer that has read a little, from the follower if it can.
func (tr *trial) startOnFollower() {
	tr.t.Helper()
	tr.createTopic(tr.ledElsewhere(3))
	tr.topic.write(batchRecords)
	if tr.options.Reset == app.None {
		tr.commitStarts()
	}
	tr.start()
	tr.awaitEnds()
	tr.awaitFollower()
}

func (s site) backlog(t *testing.T) {
	s.each(t, "", anyLibrary, func(tr *trial) {
		// Long enough for a commit, and for most libraries' fetches to come back empty.
		const quiet = 6 * time.Second
		tr.createTopic(tr.ledElsewhere(3))
		tr.topic.write(3 * recordsPerMB)
		tr.start()
		tr.awaitEnds()
		time.Sleep(quiet)
		tr.round()
		tr.awaitFollower()
		tr.requireAgreement()
	})
}

// compressed starts behind batches of each codec that the library has, and aborted ones if it can skip them.
func (s site) compressed(t *testing.T) {
	s.each(t, "", anyLibrary, func(tr *trial) {
		codecs := []kgo.CompressionCodec{kgo.GzipCompression()}
		if tr.library.AllCodecs {
			codecs = append(codecs, kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression())
		}
		tr.options.ReadCommitted = tr.library.ReadsCommitted
		tr.createTopic(tr.ledElsewhere(3))
		for _, codec := range codecs {
			tr.topic.writeTransactions(kgo.ProducerBatchCompression(codec))
			tr.topic.producer = tr.topic.connect(kgo.ProducerBatchCompression(codec))
			tr.topic.write(3 * batchRecords)
		}
		tr.start()
		tr.awaitEnds()
		tr.awaitFollower()
		tr.requireAgreement()
	})
}

func (s site) seeks(t *testing.T) {
	s.each(t, "", seeks, func(tr *trial) {
		tr.groupless = !tr.library.SeeksInGroup
		tr.options.FetchWait = briefWait
		tr.startOnFollower()

		tr.seek((*app.App).SeekToStart)
		tr.awaitEnds()
		middle := time.Now()
		tr.awaitFollower()

		tr.seek(func(a *app.App, t testing.TB) { a.SeekToTime(t, middle) })
		tr.awaitEnds()
		tr.awaitFollower()

		// A library that can pause is given something to skip.
		if tr.library.Pauses {
			tr.pauseAll()
			tr.topic.write(batchRecords)
		}
		tr.seek((*app.App).SeekToEnd)
		if tr.library.Pauses {
			tr.resume()
		}
		tr.awaitPositions()
		tr.round()
		tr.requireAgreement()
	})
}

// awaitPositions waits until each twin has looked up the ends that it is to read from.
func (tr *trial) awaitPositions() {
	tr.t.Helper()
	if tr.library.EndsUnread {
		tr.awaitEnds()
	}
	tr.awaitFetches()
}

func (s site) pause(t *testing.T) {
	s.each(t, "", pauses, func(tr *trial) {
		tr.options.FetchWait = briefWait
		tr.startOnFollower()

		tr.pauseFirst()
		tr.round(1, 2)
		tr.round(1, 2)
		tr.resume()
		tr.awaitEnds()
		tr.awaitFollower()

		tr.pauseAll()
		tr.topic.write(batchRecords)
		time.Sleep(2 * briefWait) // in which nothing may arrive
		tr.resume()
		tr.awaitEnds()
		tr.round()
		tr.requireAgreement()
	})
}

// pauseFirst also waits out the fetch in flight, whose records some libraries would still deliver.
func (tr *trial) pauseFirst() {
	tr.t.Helper()
	tr.tell(func(a *app.App) { a.Pause(tr.t, 0) })
	tr.awaitFetches()
}

func (tr *trial) pauseAll() {
	tr.tell(func(a *app.App) { a.Pause(tr.t) })
	time.Sleep(4 * briefWait) // no later fetch tells that the last one is over
}

func (tr *trial) resume() { tr.tell(func(a *app.App) { a.Resume(tr.t) }) }
