package estimate

import "github.com/zoneproxy/zoneproxy/internal/estimate/watch"

// addTopic bills the way of each record from its producer to every replica.
func (e *estimator) addTopic(topic *watch.Topic) {
	sum := &traffic{}
	e.topics[topic] = sum
	usual, known := usualRecordBytes(topic)
	if !known {
		usual, e.unsized[topic] = e.RecordBytes, true
	}
	for _, p := range topic.Partitions {
		if p.Leader < 0 {
			continue
		}
		recordBytes, own := p.Log.RecordBytes()
		if !own {
			recordBytes = usual
		}
		e.recordBytes[p] = recordBytes
		written, leader := exactly(p.Log.RecordsPerSecond()*recordBytes), e.zones.racks[p.Leader]
		if !known && written.likely > 0 {
			e.doubts.add(GuessedRecordSize, topic.Name)
		}
		// A coordinator writes Kafka's own topics on the broker where it runs.
		if !topic.Internal {
			sum.writes = sum.writes.plus(written.times(e.zones.crossing("", leader)))
		}
		for _, replica := range p.Replicas {
			// A broker that was never listed is down, and copies nothing.
			if follower, listed := e.zones.racks[replica]; listed && replica != p.Leader {
				sum.replication = sum.replication.plus(written.times(e.zones.crossing(leader, follower)))
			}
		}
	}
}

// usualRecordBytes is the mean of the partitions whose records have a known size.
func usualRecordBytes(topic *watch.Topic) (float64, bool) {
	var sum, count float64
	for _, p := range topic.Partitions {
		if bytes, known := p.Log.RecordBytes(); known {
			sum, count = sum+bytes, count+1
		}
	}
	return sum / max(count, 1), count > 0
}
