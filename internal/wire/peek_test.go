package wire

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// wantPeek also checks that the frame then passes unchanged, however it arrives.
func wantPeek(t *testing.T, rng *rand.Rand, req kmsg.Request, want Partition, peek func(*Stream) Partition) {
	if req.GetVersion() >= 13 {
		want.Topic = ""
	} else {
		want.TopicID = [16]byte{}
	}
	frame := requestFrame(req, "app")
	everySplit(t, rng, frame, frame, func(s *Stream) {
		RequestHeader(s)
		if got := peek(s); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		s.PassRest()
	})
}

func TestFetchFirstPartition(t *testing.T) {
	everyVersion(t, 0, MaxFetchVersion, kmsg.NewPtrFetchRequest, func(t *testing.T, rng *rand.Rand, req *kmsg.FetchRequest) {
		var want Partition
		if len(req.Topics) > 0 && len(req.Topics[0].Partitions) > 0 {
			want = Partition{req.Topics[0].Topic, req.Topics[0].TopicID, req.Topics[0].Partitions[0].Partition}
		}
		wantPeek(t, rng, req, want, func(s *Stream) Partition {
			FetchFirstPartition(s, req.Version)
			return FetchFirstPartition(s, req.Version)
		})
	})
}

func TestProduceFirstPartition(t *testing.T) {
	everyVersion(t, 0, MaxProduceVersion, kmsg.NewPtrProduceRequest, func(t *testing.T, rng *rand.Rand, req *kmsg.ProduceRequest) {
		var want Partition
		if len(req.Topics) > 0 && len(req.Topics[0].Partitions) > 0 {
			want = Partition{req.Topics[0].Topic, req.Topics[0].TopicID, req.Topics[0].Partitions[0].Partition}
		}
		wantPeek(t, rng, req, want, func(s *Stream) Partition {
			ProduceAcks(s, req.Version)
			return ProduceFirstPartition(s, req.Version)
		})
	})
}
