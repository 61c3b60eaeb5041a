package watch

import "time"

// RarestCommits is how long a reader that keeps up is taken to go without a
// commit, where the window is too short to tell.
const RarestCommits = 5 * time.Minute

type commitSample struct {
	at          time.Time
	offset, lag int64
}

// Cursor is how a group's committed offset in one partition moved.
type Cursor struct {
	first, last commitSample
	samples     int
	// advanced counts the offsets passed since from.
	from, advanced int64
	// moves counts the samples that showed a later offset.
	moves               int
	firstMove, lastMove time.Time
	longestGap          time.Duration
}

func (c *Cursor) add(at time.Time, offset int64, log *Log) {
	s := commitSample{at, offset, log.last.end - offset}
	before := c.last.offset
	c.last = s
	if c.samples++; c.samples == 1 {
		c.first = s
		return
	}
	if offset <= before {
		return
	}
	// Records that retention had taken were skipped, not read.
	if offset >= log.first.start {
		before = max(before, log.first.start)
	}
	if c.moves++; c.moves == 1 {
		c.firstMove, c.from = at, before
	} else {
		c.longestGap = max(c.longestGap, at.Sub(c.lastMove))
	}
	c.lastMove = at
	c.advanced += offset - before
}

// Pace is how fast a group reads one partition, in bytes a second.
type Pace struct {
	Low, Likely, High float64
	// Committed is set if the offset moved. Otherwise Likely is an assumption.
	Committed bool
	// UnevenBacklog is set if it reads old records, whose size seems not to be that of the new.
	UnevenBacklog bool
}

// Pace goes by the log where the reader keeps up with it, since commits come too
// seldom to be exact. recordBytes is the size of new records, and assigned says
// that a member holds the partition. c is nil if the group never committed there.
func (c *Cursor) Pace(log *Log, recordBytes float64, assigned bool) Pace {
	written := log.RecordsPerSecond() * recordBytes
	if c == nil || c.samples < 2 || c.moves == 0 {
		switch {
		case !assigned:
			return Pace{}
		case c == nil || c.keepsUp(log, RarestCommits):
			return Pace{Likely: written, High: written}
		}
		return Pace{High: written}
	}

	span := c.last.at.Sub(c.first.at)
	step, period := span/time.Duration(c.samples-1), RarestCommits
	if c.moves > 1 {
		period = c.lastMove.Sub(c.firstMove) / time.Duration(c.moves-1)
	}
	// Regular commits cover a whole number of periods, which the window does not.
	regular := c.moves > 2 && c.longestGap <= period+step
	if covered := period * time.Duration(c.moves); regular && (covered-span).Abs() <= period+step {
		span = covered
	}
	pace := c.paceOver(span, log, recordBytes)
	switch {
	case !c.keepsUp(log, period+step):
		return pace
	case c.moves == 1:
		return Pace{Low: min(pace.Low, written), Likely: written, High: max(pace.High, written), Committed: true}
	}
	return Pace{Low: written, Likely: written, High: written, Committed: true}
}

// keepsUp reports whether the lag is no more than what is written between commits.
func (c *Cursor) keepsUp(log *Log, period time.Duration) bool {
	return float64(max(c.first.lag, c.last.lag)) <= log.RecordsPerSecond()*period.Seconds()
}

func (c *Cursor) paceOver(span time.Duration, log *Log, recordBytes float64) Pace {
	behind := max(log.first.end-c.from, 0)
	old := min(behind, c.advanced)
	rate := func(oldBytes float64) float64 {
		return (float64(old)*oldBytes + float64(c.advanced-old)*recordBytes) / span.Seconds()
	}
	likely, average := log.backlogBytes(behind, recordBytes)
	low, high := rate(min(recordBytes, average)), rate(max(recordBytes, average))
	return Pace{Low: low, Likely: rate(likely), High: high, Committed: true, UnevenBacklog: high > 1.1*low}
}
