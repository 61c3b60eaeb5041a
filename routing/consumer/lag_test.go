package consumer

import (
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

func TestOutOfRangeIsHiddenOnlyWhileTheBrokerMayBeLate(t *testing.T) {
	key, start := topology.TopicKey{Name: "t"}, time.Unix(1e9, 0)
	for name, test := range map[string]struct {
		logStart int64
		after    time.Duration
		between  func(*Lag, LagTopic)
		want     int16
	}{
		"past the end, at first":    {0, time.Second, nil, 0},
		"past the end, for good":    {0, longestLag + time.Second, nil, errOffsetOutOfRange},
		"before the start":          {101, time.Second, nil, errOffsetOutOfRange},
		"again after it was served": {0, time.Hour, func(l *Lag, topic LagTopic) { l.Judge(topic, 3, 0, start) }, 0},
		"at another offset":         {101, time.Hour, func(l *Lag, topic LagTopic) { l.Reads(topic, 3, 50) }, 0},
	} {
		var l Lag
		topic := l.Topic([]byte(key.Name), key.ID)
		l.Reads(topic, 3, 100)
		first := l.Judge(topic, 3, errOffsetOutOfRange, start)
		if pause, ask := l.Plan(); first != 0 || pause == 0 || len(ask[key]) != 1 {
			t.Fatalf("the first error became %d, with a pause of %s and the questions %v", first, pause, ask)
		}
		if l.LearnLogStart(key, 3, test.logStart); test.between != nil {
			test.between(&l, topic)
		}
		if got := l.Judge(topic, 3, errOffsetOutOfRange, start.Add(test.after)); got != test.want {
			t.Errorf("%s: got error %d, want %d", name, got, test.want)
		}
		if got := l.Judge(topic, 3, errNotLeaderOrFollower, start); got != errNotLeaderOrFollower {
			t.Errorf("%s: another error became %d", name, got)
		}
	}
}
