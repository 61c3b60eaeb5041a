package upstreamauth

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
)

const sessionLifetime = 2 * time.Second

// iamBroker is one broker whose sessions expire. As Kafka does, it closes a connection that
// outlives its session or logs in again under another principal.
type iamBroker struct {
	*net.TCPAddr

	mu sync.Mutex
	// values are those written, and faults the reasons for which it closed connections.
	values, faults []string
}

type iamSession struct {
	principal string
	expires   time.Time
}

func startIAMBroker(t *testing.T) *iamBroker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	b := &iamBroker{TCPAddr: listener.Addr().(*net.TCPAddr)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go b.serve(conn)
		}
	}()
	return b
}

func (b *iamBroker) serve(conn net.Conn) {
	defer conn.Close()
	var session iamSession
	for fault := ""; fault == ""; {
		req, id, err := readRequest(conn)
		if err != nil {
			return
		}
		var resp kmsg.Response
		b.mu.Lock()
		if resp, fault = b.answer(req, &session); fault != "" {
			b.faults = append(b.faults, fault)
		}
		b.mu.Unlock()
		if resp == nil {
			continue
		}
		resp.SetVersion(req.GetVersion())
		if _, err := conn.Write(kbin.AppendBytes(nil, resp.AppendTo(kbin.AppendInt32(nil, id)))); err != nil {
			return
		}
	}
}

func readRequest(conn net.Conn) (req kmsg.Request, id int32, err error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, 0, err
	}
	frame := kbin.Reader{Src: make([]byte, size)}
	if _, err := io.ReadFull(conn, frame.Src); err != nil {
		return nil, 0, err
	}
	req = kmsg.RequestForKey(frame.Int16())
	req.SetVersion(frame.Int16())
	id, _ = frame.Int32(), frame.NullableString()
	if req.IsFlexible() {
		kmsg.SkipTags(&frame)
	}
	return req, id, req.ReadFrom(frame.Src)
}

func (b *iamBroker) answer(req kmsg.Request, session *iamSession) (resp kmsg.Response, fault string) {
	switch req := req.(type) {
	case *kmsg.ApiVersionsRequest:
		// None of these has tags in its response's header.
		return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: kmsg.Produce.Int16(), MaxVersion: 7}, {ApiKey: kmsg.Metadata.Int16(), MaxVersion: 7},
			{ApiKey: kmsg.SASLHandshake.Int16(), MaxVersion: 1}, {ApiKey: kmsg.SASLAuthenticate.Int16(), MaxVersion: 1},
			{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 3},
		}}, ""
	case *kmsg.SASLHandshakeRequest:
		return &kmsg.SASLHandshakeResponse{}, ""
	case *kmsg.SASLAuthenticateRequest:
		return session.logIn(req.SASLAuthBytes)
	}
	if time.Now().After(session.expires) {
		return nil, "a request outside a session"
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok {
		return b.store(produce)
	}
	return &kmsg.MetadataResponse{
		Brokers: []kmsg.MetadataResponseBroker{{Host: b.IP.String(), Port: int32(b.Port)}},
		Topics:  []kmsg.MetadataResponseTopic{{Topic: new("orders"), Partitions: []kmsg.MetadataResponseTopicPartition{{Replicas: []int32{0}, ISR: []int32{0}}}}},
	}, ""
}

func (s *iamSession) logIn(message []byte) (resp kmsg.Response, fault string) {
	var fields map[string]string
	err := json.Unmarshal(message, &fields)
	principal := fields["x-amz-security-token"]
	if err != nil || s.principal != "" && s.principal != principal {
		return &kmsg.SASLAuthenticateResponse{ErrorCode: kerr.SaslAuthenticationFailed.Code}, "a changed principal"
	}
	s.principal, s.expires = principal, time.Now().Add(sessionLifetime)
	return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: []byte("{}"), SessionLifetimeMillis: sessionLifetime.Milliseconds()}, ""
}

// store expects one record in each request.
func (b *iamBroker) store(req *kmsg.ProduceRequest) (resp kmsg.Response, fault string) {
	var batch kmsg.RecordBatch
	var record kmsg.Record
	if batch.ReadFrom(req.Topics[0].Partitions[0].Records) != nil || record.ReadFrom(batch.Records) != nil {
		return nil, "a malformed batch"
	}
	b.values = append(b.values, string(record.Value))
	if req.Acks == 0 {
		return nil, ""
	}
	return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: "orders", Partitions: []kmsg.ProduceResponseTopicPartition{{}}}}}, ""
}

func startIAMProxy(t *testing.T, broker *iamBroker) (bootstrap string) {
	server, err := proxy.New(proxy.Config{
		Upstream: []string{broker.String()}, Listen: "127.0.0.1:0", BrokerPorts: onePort(t),
		SASL: openMSK(t, AWS{Region: "eu-west-1"}, broker.String()),
	})
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- server.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return server.Addr().String()
}

func onePort(t *testing.T) proxy.PortRange {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	return proxy.PortRange{First: port, Last: port}
}

func TestWritesOutliveTheProxysSessions(t *testing.T) {
	for source, variables := range map[string]map[string]string{"service account role": serviceAccountRole(t), "pod identity": podIdentity(t)} {
		for name, acks := range map[string]kgo.Acks{"acks=0": kgo.NoAck(), "acks=all": kgo.AllISRAcks()} {
			t.Run(source+", "+name, func(t *testing.T) {
				mockAWSWith(t, variables)
				broker := startIAMBroker(t)
				sent := writeFor(t, startIAMProxy(t, broker), acks, sessionLifetime*3/2)

				broker.mu.Lock()
				defer broker.mu.Unlock()
				if len(broker.faults) > 0 || !slices.Equal(broker.values, sent) {
					t.Errorf("the broker closed connections for %q, and of 0 to %d stored %v", broker.faults, len(sent)-1, broker.values)
				}
			})
		}
	}
}

func writeFor(t *testing.T, bootstrap string, acks kgo.Acks, length time.Duration) (sent []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(bootstrap), kgo.DefaultProduceTopic("orders"), kgo.RequiredAcks(acks),
		kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*length)
	defer cancel()
	// The last pause lets a write that has no response arrive.
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		value := strconv.Itoa(len(sent))
		if err := client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr(); err != nil {
			t.Fatal(err)
		}
		sent = append(sent, value)
	}
	return sent
}
