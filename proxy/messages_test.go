package proxy_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	topicName = "orders"
	// unwalkedFetch is a version that the proxy passes on unread.
	unwalkedFetch = 3
)

var topicID = [16]byte{15: 1}

// readFrame gives a frame with its length. It allocates only as bytes arrive.
func readFrame(r io.Reader) ([]byte, error) {
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, r, 4); err != nil {
		return frame.Bytes(), err
	}
	_, err := io.CopyN(&frame, r, int64(binary.BigEndian.Uint32(frame.Bytes())))
	return frame.Bytes(), err
}

func sized(body []byte) []byte { return append(declared(int32(len(body))), body...) }

func declared(size int32) []byte { return kbin.AppendInt32(nil, size) }

func requestFrame(correlationID int32, clientID string, req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, correlationID)
}

func responseHead(correlationID int32, resp kmsg.Response) []byte {
	head := kbin.AppendInt32(nil, correlationID)
	if resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions {
		head = append(head, 0)
	}
	return head
}

func responseFrame(correlationID int32, resp kmsg.Response) []byte {
	return sized(resp.AppendTo(responseHead(correlationID, resp)))
}

func requestAt(key kmsg.Key, version int16) kmsg.Request {
	req := key.Request()
	req.SetVersion(version)
	return req
}

func everyVersion() *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	for key := range int16(kmsg.MaxKey + 1) {
		if req := kmsg.RequestForKey(key); req != nil {
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MaxVersion: req.MaxVersion()})
		}
	}
	return resp
}

func metadata() *kmsg.MetadataRequest { return &kmsg.MetadataRequest{Version: 12} }

func apiVersions() *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
}

func produce(acks int16, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topicName, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}},
	}}}
}

// written gives the records of a request that produce made.
func (c *call) written() []byte { return c.req.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records }

func fetch(version int16) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID = version, -1
	req.Topics = []kmsg.FetchRequestTopic{{
		Topic: topicName, TopicID: topicID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()},
	}}
	return req
}

func fetched(version int16, records []byte) *kmsg.FetchResponse {
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.RecordBatches = records
	return &kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{{
		Topic: topicName, TopicID: topicID, Partitions: []kmsg.FetchResponseTopicPartition{partition},
	}}}
}

// noise gives bytes that differ for each seed and along their length.
func noise(seed, size int) []byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], uint64(seed))
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

func splitAddress(address string) (string, int32) {
	a := netip.MustParseAddrPort(address)
	return a.Addr().String(), int32(a.Port())
}
