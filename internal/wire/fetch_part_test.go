package wire

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// partVersions are the versions in which a part of a request may be sent.
func partVersions(request int16) []int16 { return []int16{request, max(request, FetchHintsVersion)} }

// partOf gives what kmsg would send for the partitions that keep picks, with the defaults of the fields that sent lacks.
func partOf(sent *kmsg.FetchRequest, part *FetchPart, keep func() bool) *kmsg.FetchRequest {
	want := kmsg.NewPtrFetchRequest()
	want.Version, want.ReplicaID, want.Rack, want.MaxWaitMillis = part.Version, -1, part.Rack, int32(part.MaxWait.Milliseconds())
	want.MinBytes, want.MaxBytes, want.IsolationLevel, want.SessionEpoch = sent.MinBytes, sent.MaxBytes, sent.IsolationLevel, -1
	var number int32
	for _, topic := range sent.Topics {
		kept := kmsg.FetchRequestTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			if number++; keep() {
				read := kmsg.NewFetchRequestTopicPartition()
				read.Partition, read.CurrentLeaderEpoch, read.FetchOffset = p.Partition, p.CurrentLeaderEpoch, p.FetchOffset
				read.LastFetchedEpoch, read.LogStartOffset, read.PartitionMaxBytes = p.LastFetchedEpoch, p.LogStartOffset, p.PartitionMaxBytes
				kept.Partitions, part.Reads = append(kept.Partitions, read), append(part.Reads, number-1)
			}
		}
		if len(kept.Partitions) > 0 {
			want.Topics = append(want.Topics, kept)
		}
	}
	return want
}

func TestFetchPartAgreesWithKmsg(t *testing.T) {
	var splitter FetchSplitter
	everyVersion(t, MinFetchVersion, MaxFetchVersion, kmsg.NewPtrFetchRequest, func(t *testing.T, rng *rand.Rand, req *kmsg.FetchRequest) {
		req.IsolationLevel = int8(rng.IntN(2))
		frame, sent := requestFrame(req, "app"), &kmsg.FetchRequest{Version: req.Version}
		if err := sent.ReadFrom(req.AppendTo(nil)); err != nil {
			t.Fatal(err)
		}
		for _, version := range partVersions(req.Version) {
			part := &FetchPart{Version: version, CorrelationID: 77, ClientID: "side", Rack: "az2", MaxWait: 300 * time.Millisecond}
			want := requestFrame(partOf(sent, part, func() bool { return rng.IntN(3) > 0 }), "side")
			// The request itself must still pass unchanged.
			everySplit(t, rng, frame, frame, func(s *Stream) {
				RequestHeader(s)
				s.Prefetch()
				splitter.Load(s, new(FetchRequestHead(s, req.Version)))
				if got := splitter.AppendRequest(nil, part); !bytes.Equal(got, want) {
					t.Fatalf("as v%d:\n got %x\nwant %x", version, got, want)
				}
				splitter.Unload()
				s.PassRest()
			})
		}
	})
}

func TestRefusedSessionIsNotOpened(t *testing.T) {
	for version := int16(MinFetchVersion); version <= MaxFetchVersion; version++ {
		req := kmsg.NewPtrFetchRequest()
		req.Version, req.SessionID, req.SessionEpoch = version, 9, 0
		out := walkOnce(t, requestFrame(req, ""), func(s *Stream) {
			RequestHeader(s)
			RefuseSession(s, FetchRequestHead(s, version))
			s.PassRest()
		})
		if req.SessionEpoch = -1; !bytes.Equal(out, requestFrame(req, "")) {
			t.Errorf("v%d: got %x", version, out)
		}
	}
}
