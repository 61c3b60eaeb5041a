package wire

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicPartition struct {
	topic sessionKey
	index int32
}

func offsetsOf(req *kmsg.FetchRequest) map[topicPartition]int64 {
	offsets := map[topicPartition]int64{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets[topicPartition{sessionKey{t.Topic, t.TopicID}, p.Partition}] = p.FetchOffset
		}
	}
	return offsets
}

// inSession gives what the broker gets of a whole request.
func inSession(t *testing.T, session *FetchSession, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	part, got := &FetchPart{Version: max(req.Version, FetchHintsVersion), Session: session}, &kmsg.FetchRequest{}
	for read := range int32(len(offsetsOf(req))) {
		part.Reads = append(part.Reads, read)
	}
	walkOnce(t, requestFrame(req, ""), func(s *Stream) {
		var splitter FetchSplitter
		RequestHeader(s)
		splitter.Load(s, new(FetchRequestHead(s, req.Version)))
		got.Version = part.Version
		headerBytes := len(requestFrame(got, "")) - len(got.AppendTo(nil))
		if err := got.ReadFrom(splitter.AppendRequest(nil, part)[headerBytes:]); err != nil {
			t.Fatal(err)
		}
		s.PassRest()
	})
	return got
}

func someReads(rng *rand.Rand, version int16) *kmsg.FetchRequest {
	req := &kmsg.FetchRequest{Version: version}
	for _, number := range rng.Perm(4)[:1+rng.IntN(4)] {
		t := numberedTopic(version, number)
		topic := kmsg.FetchRequestTopic{Topic: string(t.Name), TopicID: t.ID}
		for _, index := range rng.Perm(5)[:1+rng.IntN(5)] {
			topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{Partition: int32(index), FetchOffset: rng.Int64N(2)})
		}
		req.Topics = append(req.Topics, topic)
	}
	return req
}

func TestSessionSendsExactlyTheChanges(t *testing.T) {
	for version := int16(7); version <= MaxFetchVersion; version++ {
		rng, session, epoch := rand.New(rand.NewPCG(1, uint64(version))), &FetchSession{}, int32(0)
		atBroker := map[topicPartition]int64{}
		for range 200 {
			whole := someReads(rng, version)
			got := inSession(t, session, whole)
			if got.SessionEpoch != epoch || epoch > 0 && got.SessionID != 77 {
				t.Fatalf("v%d: session %d at epoch %d, want epoch %d", version, got.SessionID, got.SessionEpoch, epoch)
			}
			if epoch == 0 {
				clear(atBroker)
			}
			for p, offset := range offsetsOf(got) {
				if held, ok := atBroker[p]; ok && held == offset {
					t.Fatalf("v%d: %v was named with no change", version, p)
				}
				atBroker[p] = offset
			}
			for _, topic := range got.ForgottenTopics {
				for _, index := range topic.Partitions {
					delete(atBroker, topicPartition{sessionKey{topic.Topic, topic.TopicID}, index})
				}
			}
			if !maps.Equal(atBroker, offsetsOf(whole)) {
				t.Fatalf("v%d: the broker has %v, want %v", version, atBroker, offsetsOf(whole))
			}
			head := FetchResponse{sessionID: 77}
			switch epoch++; rng.IntN(20) {
			case 0:
				head.Error, epoch = 70, 0
			case 1:
				head.sessionID, epoch = 0, 0
			}
			session.Answered(head)
		}
	}
}

func TestSessionEpochWrapsToOne(t *testing.T) {
	session := FetchSession{id: 7, epoch: math.MaxInt32}
	if session.Answered(FetchResponse{sessionID: 7}); session.epoch != 1 {
		t.Errorf("got epoch %d", session.epoch)
	}
}
