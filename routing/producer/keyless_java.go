package producer

import "time"

// Java holds a record whose partition has no leader, and asks for Metadata again
// and again until it has one. So a second request soon after hiding is answered
// with every leader. Hiding often strands a keyless batch too, and then takes
// a few such rounds to take hold.
const (
	// LongestKeylessWait bounds how long hiding holds back a record.
	LongestKeylessWait = 6 * time.Second
	// waitingWithin is the longest gap between requests that is taken for a waiting record.
	waitingWithin = 5 * time.Second
	// Java's backoff doubles up to a configured cap. If it asks at promptGap or
	// less for all of proofLasts, that cap is well below waitingWithin.
	promptGap  = 1500 * time.Millisecond
	proofLasts = 4 * time.Second
	// These bound how long a client is made to ask: if it has not written, and if it has.
	awaitWriteFor = 10 * time.Second
	awaitLocalFor = time.Minute
	// maxRounds is reached by one start in a thousand, if a third of rounds succeed.
	maxRounds = 17
)

type javaState struct {
	correlationID int32
	// promptSince starts the current run of prompt requests.
	promptSince time.Time
	proven      bool
	rounds      int
}

func (k *Keyless) answerJava(a Ask, writes uint32, now time.Time) Showing {
	j, gap := &k.java, now.Sub(k.asked)
	// One process counts up across all its connections, so this is another.
	stranger := a.CorrelationID <= j.correlationID
	if stranger {
		if *j = (javaState{}); gap > waitingWithin {
			k.showing = ShowAll // to start afresh
		}
	}
	if stranger || gap > promptGap || k.showing != ShowAllAndAsk {
		j.promptSince = now
	}
	if a.Leaders != k.leaders {
		j.rounds = 0
	}
	j.correlationID = a.CorrelationID
	j.proven = j.proven || now.Sub(j.promptSince) >= proofLasts

	switch {
	case !a.Worthwhile || now.Before(k.restUntil):
		return ShowAll
	case k.showing == ShowAll:
		return ShowAllAndAsk
	case k.showing == ShowAllAndAsk:
		return k.awaitMoment(writes, gap > waitingWithin, now)
	case gap > waitingWithin:
		return ShowLocal
	}
	if j.rounds++; j.rounds >= maxRounds {
		j.rounds = 0
		return k.backOff(now)
	}
	return ShowAllAndAsk
}

// awaitMoment hides once the client is likely to be filling a local batch.
func (k *Keyless) awaitMoment(writes uint32, slow bool, now time.Time) Showing {
	waited := now.Sub(k.since)
	switch {
	case slow, waited > awaitLocalFor, writes&wrote == 0 && waited > awaitWriteFor:
		k.java.proven = false
		return k.restFor(firstRest, now)
	case !k.java.proven:
		return ShowAllAndAsk
	case writes&lastWriteLocal != 0,
		// Writes to other topics may always come last.
		writes&wroteLocally != 0 && waited > awaitWriteFor:
		return ShowLocal
	}
	return ShowAllAndAsk
}
