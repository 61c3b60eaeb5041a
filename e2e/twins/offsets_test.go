package twins

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

func (s site) outOfRange(t *testing.T) {
	s.each(t, "earliest", pauses, func(tr *trial) {
		deletePastPaused(tr)
		tr.awaitEnds()
		tr.round()
		tr.round()
		tr.requireAgreement()
	})
	s.each(t, "none", func(l app.Library) bool { return l.Pauses && l.ResetsNone }, func(tr *trial) {
		tr.options.Reset = app.None
		deletePastPaused(tr)
		tr.await("an error", saw(app.Error))
		tr.requireAgreement()
	})
}

// commitStarts gives a consumer that never resets its offsets somewhere to begin.
func (tr *trial) commitStarts() {
	var starts kadm.Offsets
	for _, p := range tr.topic.partitions() {
		starts.AddOffset(tr.topic.name, p, 0, -1)
	}
	for _, tw := range tr.twins {
		harness.Must(tr.t, "committing", tr.Admin.CommitAllOffsets(tr.t.Context(), tw.group, starts))
	}
}

// deletePastPaused resumes a partition whose next records were deleted while the others were read.
func deletePastPaused(tr *trial) {
	tr.t.Helper()
	tr.options.FetchWait = briefWait
	tr.startOnFollower()
	tr.pauseFirst()
	tr.round(1, 2)
	kept := tr.topic.ends()[0]
	tr.round(1, 2)
	tr.DeleteRecords(tr.t, tr.topic.name, 0, kept)
	tr.round(1, 2)
	tr.resume()
}

func (s site) recreated(t *testing.T) {
	s.each(t, "", anyLibrary, func(tr *trial) {
		tr.groupless = tr.library.Assigns
		tr.options.FetchWait = briefWait
		tr.startOnFollower()

		// What a library does depends on whether it sees the topic gone, and then empty. Some send nothing that tells.
		const noticed = 12 * briefWait
		tr.DeleteTopic(tr.t, tr.topic.name)
		time.Sleep(noticed)
		tr.mark()
		tr.topic.create()
		time.Sleep(noticed)
		// The new log is shorter than the old one, so that no position in it is valid.
		tr.topic.write(batchRecords)
		if tr.control.until(time.Now().Add(2*stall), reached(app.End, tr.topic.ends())) != nil {
			tr.t.Log("the library keeps to the deleted topic, so the application is restarted")
			tr.stopNewest()
			tr.start()
		}
		tr.awaitEnds()
		tr.round()
		ignored := []app.Kind{app.End} // a library that is slow to look again misses the empty log's end
		if !tr.groupless {
			// KafkaJS rejoins if a fetch happens to meet the new topic before its leader does, directly too.
			ignored = append(ignored, app.Assigned, app.Revoked)
		}
		tr.requireAgreement(ignored...)
	})
}
