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
		// The way back to the leaders can cost one, once, which must not decide a rate.
		partitionRecords = 32 * recordsPerMB
		// Three fetches of the usual 1 MiB fit a burst or not by chance, which moves even a direct rate by a tenth.
		fetchBytes = 950_000
		leastShare = 0.9
	)
	s.each(t, "", anyLibrary, func(tr *trial) {
		for _, tw := range tr.twins {
			tr.LimitReads(tr.t, tw.memberID(0), bytesPerSecond)
		}
		// Sarama sleeps off a throttle on its coordinator's connection too, and so loses its place in a group.
		tr.groupless = tr.library.Assigns
		tr.options.MaxPartitionFetchBytes = fetchBytes
		tr.createTopic(tr.Spread(3))
		tr.topic.write(partitionRecords)
		tr.start()
		tr.awaitWithin(2*harness.Patience, "the end", reached(app.End, tr.topic.ends()))

		control := tr.control.readRate()
		tr.t.Logf("KB/s: %.0f directly, %.0f steered, %.0f observed", control/1000, tr.steered.readRate()/1000, tr.twins[1].readRate()/1000)
		if control > 2*bytesPerSecond*float64(len(tr.Brokers)) {
			tr.t.Error("the quota did not slow the control")
		}
		for _, tw := range tr.proxied() {
			if share := tw.readRate() / control; share < leastShare {
				tr.t.Errorf("the %s twin read at %.0f%% of the control's rate, want %.0f%%", tw.way, 100*share, 100*leastShare)
			}
		}
		if reads := tr.Meter(tr.steered.id).Reads(); reads[home] <= (partitionRecords+batchRecords)*valueSize*101/100 {
			tr.t.Errorf("the steer twin read %v; want some from the follower", reads)
		}
		tr.requireAgreement()
	})
}

// readRate is in bytes a second while all partitions have a backlog: the sum of their
// rates, each from the twin's first record to the partition's last.
func (tw *twin) readRate() (rate float64) {
	records := slices.DeleteFunc(tw.newest().Events(), func(e app.Event) bool { return e.Kind != app.Record })
	bytes, last := map[int32]float64{}, map[int32]time.Time{}
	for _, r := range records {
		bytes[r.Partition] += valueSize
		last[r.Partition] = r.At
	}
	for partition, at := range last {
		rate += bytes[partition] / at.Sub(records[0].At).Seconds()
	}
	return rate
}
