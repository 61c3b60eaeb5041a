package consumer

import "github.com/zoneproxy/zoneproxy/routing/topology"

const (
	// readPerAsked is the bytes of records that earn one byte of questions.
	readPerAsked = 250
	// The budget holds at most savedRefreshes, and evidence may overdraw it by owedRefreshes or leastOverdraft.
	savedRefreshes, owedRefreshes = 2, 16
	leastOverdraft                = 64 << 10

	// These are about what a question and its answer take, with three replicas.
	questionBytes, brokerBytes, topicBytes, partitionBytes, probeBytes = 100, 80, 100, 42, 250
)

// budget keeps one connection's questions to a small share of the records that it reads.
type budget struct {
	// credit is in bytes of records, and may be negative.
	credit int64
}

// earn credits records to the questions that wait for them.
func earn(c *Consumer, recordBytes int) {
	c.refresher.budget.credit += int64(recordBytes)
	c.ends.budget.credit += int64(recordBytes)
	c.refresher.trials.hasRead = c.refresher.trials.hasRead || recordBytes > 0
}

func (b *budget) spend(cost int) { b.credit -= int64(cost) * readPerAsked }

func (b *budget) owes() bool { return b.credit < 0 }

// affords reports whether what was earned covers a refresh.
func (b *budget) affords(refreshCost int) bool { return b.credit >= int64(refreshCost)*readPerAsked }

// limit keeps questions from going on long after the records.
func (b *budget) limit(refreshCost int) {
	b.credit = min(b.credit, savedRefreshes*int64(refreshCost)*readPerAsked)
}

func overdraft(refreshCost int) int64 {
	return int64(max(owedRefreshes*refreshCost, leastOverdraft)) * readPerAsked
}

func (b *budget) mayOverdraw(refreshCost int) bool { return b.credit > -overdraft(refreshCost) }

// mayOverdrawInHope leaves half of the overdraft for evidence.
func (b *budget) mayOverdrawInHope(refreshCost int) bool { return b.credit > -overdraft(refreshCost)/2 }

// listingCost is what any Metadata exchange takes, since each lists the brokers.
func listingCost(brokers *topology.Brokers) int {
	return questionBytes + brokerBytes*len(brokers.All())
}

func (t *FetchedTopic) cost() int {
	if info := t.shared.Info(); info != nil {
		return topicBytes + partitionBytes*len(info.Partitions)
	}
	return topicBytes
}
