package diskless

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// A simulator is six brokers, two in each zone, that route as a backend does and
// keep their data in one real broker. It shares no code with the proxy.
type simulator struct {
	rules   rules
	storage string // its address

	mu sync.Mutex
	layout
}

// handover is how long a stopping broker's partitions have no leader, and how long it then still answers.
const handover = 500 * time.Millisecond

func startSimulator(t *testing.T, storage *harness.Cluster, r rules) *harness.Cluster {
	s := &simulator{rules: r, storage: storage.Bootstrap(), layout: newLayout()}
	return harness.StartCluster(t, harness.ClusterOptions{NodeIDs: simulatedIDs(), Simulate: s.run})
}

func (s *simulator) run(b *harness.Broker, listener net.Listener) (stop func()) {
	running, exit := context.WithCancel(context.Background())
	s.change(func() { s.join(b) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go s.serve(running, b.ID, client)
		}
	}()
	return func() {
		s.change(func() { s.beginLeaving(b.ID) })
		time.Sleep(handover)
		s.change(func() { s.finishLeaving(b.ID) })
		time.Sleep(handover)
		listener.Close()
		exit()
	}
}

func (s *simulator) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *simulator) serve(running context.Context, broker int32, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(running, func() { client.Close() })()
	storage, err := net.Dial("tcp", s.storage)
	if err != nil {
		return
	}
	defer storage.Close()
	at := visit{layout: &s.layout, broker: broker, source: netip.MustParseAddrPort(client.RemoteAddr().String()).Addr()}
	for err == nil {
		err = s.exchange(at, client, storage)
	}
}

func (s *simulator) exchange(at visit, client, storage net.Conn) error {
	frame, err := readFrame(client)
	if err != nil {
		return err
	}
	header := kbin.Reader{Src: frame[4:]}
	req, version, correlationID := kmsg.RequestForKey(header.Int16()), header.Int16(), header.Int32()
	if id := header.NullableString(); id != nil {
		at.clientID = *id
	}
	if req.SetVersion(version); req.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := req.ReadFrom(header.Src); err != nil {
		return err
	}
	var finish finisher
	s.change(func() { finish = s.handle(at, req) })
	if _, err := storage.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(at.clientID)).AppendRequest(nil, req, correlationID)); err != nil {
		return err
	}
	if write, ok := req.(*kmsg.ProduceRequest); ok && write.Acks == 0 {
		return nil
	}
	if frame, err = readFrame(storage); err != nil {
		return err
	}
	if finish != nil {
		resp, head := req.ResponseKind(), 8
		if resp.IsFlexible() && kmsg.Key(req.Key()) != kmsg.ApiVersions {
			head++
		}
		if err := resp.ReadFrom(frame[head:]); err != nil {
			return err
		}
		var hold time.Duration
		s.change(func() { hold = finish(resp) })
		time.Sleep(hold)
		frame = resp.AppendTo(slices.Clone(frame[:head]))
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	}
	_, err = client.Write(frame)
	return err
}

func readFrame(conn net.Conn) ([]byte, error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := append(binary.BigEndian.AppendUint32(nil, size), make([]byte, size)...)
	_, err := io.ReadFull(conn, frame[4:])
	return frame, err
}
