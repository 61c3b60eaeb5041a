package twins

import (
	"slices"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

// quota sets a limit that each broker counts for itself, so a consumer that reads from one alone gets a third.
func (s site) quota(t *testing.T) {
	const (
		bytesPerSecond = 300_000
		// A broker lets ten seconds' worth through at once, and then as much again in bursts.
		partitionRecords = 12 * recordsPerMB
		leastShare       = 0.9
	)
	s.each(t, "", anyLibrary, func(tr *trial) {
		for _, tw := range tr.twins {
			tr.LimitReads(tr.t, tw.memberID(0), bytesPerSecond)
		}
		// Sarama sleeps off a throttle on its coordinator's connection too, and so loses its place in a group.
		tr.groupless = tr.library.Assigns
		if tr.library.Name == "sarama" {
			// It asks for Metadata to follow a return, and can wait for that behind the follower's throttle.
			tr.handover = 15 * time.Second
		}
		tr.createTopic(tr.Spread(3))
		tr.topic.write(partitionRecords)
		tr.start()
		tr.awaitEnds()

		control := tr.control.readRate(0)
		tr.t.Logf("KB/s: %.0f directly, %.0f steered, %.0f observed", control/1000, tr.steered.readRate(0)/1000, tr.twins[1].readRate(0)/1000)
		if control > 2*bytesPerSecond*float64(len(tr.Brokers)) {
			tr.t.Error("the quota did not slow the control")
		}
		for _, tw := range tr.proxied() {
			var excused time.Duration
			if tw == tr.steered {
				excused = tr.handover
			}
			if share := tw.readRate(excused) / control; share < leastShare {
				tr.t.Errorf("the %s twin read at %.0f%% of the control's rate, want %.0f%%", tw.way, 100*share, 100*leastShare)
			}
		}
		reads := tr.Meter(tr.steered.id).Reads()
		fromLeaders := min(reads[harness.ZoneA], reads[harness.ZoneC]) >= partitionRecords*valueSize
		if fromFollower := reads[home] > (partitionRecords+batchRecords)*valueSize*101/100; tr.library.Hinted && !fromFollower || !tr.library.Hinted && !fromLeaders {
			tr.t.Errorf("the steer twin read %v; want some from the follower: %t", reads, tr.library.Hinted)
		}
		tr.requireAgreement()
	})
}

// readRate is in bytes a second, from the first record to the last, less the time excused.
func (tw *twin) readRate(excused time.Duration) float64 {
	records := slices.DeleteFunc(tw.newest().Events(), func(e app.Event) bool { return e.Kind != app.Record })
	return float64(len(records)*valueSize) / float64(records[len(records)-1].At.Sub(records[0].At)-excused) * float64(time.Second)
}
