package watch

import "time"

// unknown stands for a size or offset that was not given.
const unknown = -1

// logSample is a leader's log at one time. start is the first offset on its disk.
type logSample struct {
	at               time.Time
	broker           int32
	start, end, size int64
}

// storedRecordBytes is per offset, which in a compacted log may hold no record.
func (s logSample) storedRecordBytes() (float64, bool) {
	if s.size <= 0 || s.start == unknown || s.end <= s.start {
		return 0, false
	}
	return float64(s.size) / float64(s.end-s.start), true
}

// Log is how one partition grew. Its bytes are those on disk, which are those
// that replicas and consumers fetch: compressed, and with the batches' headers.
type Log struct {
	first, last logSample
	elapsed     time.Duration
	records     int64
	// These cover only the steps in which neither retention nor compaction was seen to remove bytes.
	sizedRecords, sizedBytes int64
}

func (l *Log) sampled() bool { return !l.first.at.IsZero() }

func (l *Log) add(s logSample) {
	before := l.last
	if l.last = s; !l.sampled() || s.end < before.end {
		// An end that falls is a new log, after a truncation or under a topic's old name.
		l.first = s
		return
	}
	l.elapsed += s.at.Sub(before.at)
	l.records += s.end - before.end
	if s.broker == before.broker && s.start == before.start && before.size != unknown && s.size >= before.size {
		l.sizedRecords += s.end - before.end
		l.sizedBytes += s.size - before.size
	}
}

// RecordsPerSecond is how fast the end offset moved.
func (l *Log) RecordsPerSecond() float64 {
	if l.elapsed == 0 {
		return 0
	}
	return float64(l.records) / l.elapsed.Seconds()
}

// RecordBytes is the size of the records that were written, if the sizes of the log tell it.
func (l *Log) RecordBytes() (bytes float64, known bool) {
	// A size is read a moment after its offset, which over a few records would matter.
	if l.sizedBytes > 0 && l.sizedRecords > l.records/10 {
		return float64(l.sizedBytes) / float64(l.sizedRecords), true
	}
	return l.last.storedRecordBytes()
}

// backlogBytes is the size of an offset that lies some way behind the first
// sample's end. Near that end it is that of new records. Toward the start it
// becomes the log's average, which compaction or other producers may have changed.
func (l *Log) backlogBytes(behind int64, newRecordBytes float64) (likely, average float64) {
	average, known := l.first.storedRecordBytes()
	if !known || behind <= 0 {
		return newRecordBytes, newRecordBytes
	}
	depth := min(1, float64(behind)/float64(l.first.end-l.first.start))
	// What lies ahead of a reader cannot be more than the whole log.
	return min((1-depth)*newRecordBytes+depth*average, average/depth), average
}
