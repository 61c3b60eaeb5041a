package relay_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
)

// A frame here is only a header. No test needs a real message, or a zone.
const (
	headerBytes = 14
	patience    = 20 * time.Second
)

// scene is a Conn between the two ends that a test holds.
type scene struct {
	t              *testing.T
	conn           relay.Conn[string]
	client, broker net.Conn
	// request takes the place of forwarding.
	request   func(r *relay.Request, p relay.Pending[string]) error
	endings   chan error
	abandoned chan int32
	closed    chan struct{}
}

func socketPair(t *testing.T) (ours, theirs net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	ours, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	theirs, err = listener.Accept()
	must(t, err)
	must(t, ours.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { ours.Close() })
	return ours, theirs
}

func peer(conn net.Conn) socket.Peer {
	sock := socket.New(conn, nil)
	return socket.Peer{Conn: sock, Stream: wire.NewStream(sock, &wire.Pool{}, &wire.Budget{Each: 1 << 10})}
}

func newScene(t *testing.T, request func(*scene, relay.Pending[string]) error) *scene {
	group, err := relay.NewGroup(relay.Options{
		FrameBytes: 1 << 10, HeldBytes: 1 << 10, InFlight: 8, OnInFlightWait: func() {}, StallTimeout: time.Minute, FirstFrameTimeout: time.Minute, Pool: &wire.Pool{},
	})
	must(t, err)
	s := &scene{t: t, endings: make(chan error, 2), abandoned: make(chan int32, 8), closed: make(chan struct{})}
	var accepted, dialled net.Conn
	s.client, accepted = socketPair(t)
	s.broker, dialled = socketPair(t)
	s.request = func(r *relay.Request, p relay.Pending[string]) error {
		if r.Number == 1 {
			must(t, s.conn.Attach(peer(dialled)))
		}
		return request(s, p)
	}
	s.conn.Init(group, accepted, s)
	go s.conn.Serve(func() (socket.Conn, error) { return socket.New(accepted, nil), nil })
	t.Cleanup(func() {
		s.conn.Abort(nil)
		<-s.closed
		group.Close()
	})
	return s
}

func forward(s *scene, p relay.Pending[string]) error {
	if s.conn.Forward(p) {
		s.conn.FromClient().PassRest()
	}
	return nil
}

func (s *scene) Request(r *relay.Request) error {
	if _, err := s.conn.ReadHeader(); err != nil {
		return err
	}
	return s.request(r, relay.Pending[string]{CorrelationID: r.CorrelationID})
}

func (s *scene) Response(p *relay.Pending[string], _ int) error {
	if p.Note == "hide" {
		s.conn.FromBroker().DropRest()
	}
	s.conn.FromBroker().PassRest()
	return nil
}

func (s *scene) Tick(relay.Status) error           { return nil }
func (s *scene) Abandoned(p relay.Pending[string]) { s.abandoned <- p.CorrelationID }
func (s *scene) Ending(err error)                  { s.endings <- err }
func (s *scene) Closed()                           { close(s.closed) }

func request(id int32) []byte {
	return kbin.AppendInt16(kbin.AppendInt32(kbin.AppendInt32(kbin.AppendInt32(nil, headerBytes-4), 0), id), 0)
}

func response(id int32) []byte { return kbin.AppendInt32(kbin.AppendInt32(nil, 4), id) }

func (s *scene) send(to net.Conn, frames ...[]byte) {
	s.t.Helper()
	_, err := to.Write(slices.Concat(frames...))
	must(s.t, err)
}

func (s *scene) want(from net.Conn, frames ...[]byte) {
	s.t.Helper()
	want := slices.Concat(frames...)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || !bytes.Equal(got, want) {
		s.t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func (s *scene) wantEnd(from net.Conn) {
	s.t.Helper()
	if rest, err := io.ReadAll(from); err != nil || len(rest) > 0 {
		s.t.Fatalf("got %v, %v; want only the end", rest, err)
	}
}

func (s *scene) advance(d time.Duration) {
	for range d / relay.TickEvery {
		s.conn.Tick()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInjectedRequestGoesAheadAndItsResponseIsHidden(t *testing.T) {
	s := newScene(t, func(s *scene, p relay.Pending[string]) error {
		s.conn.Inject(relay.Pending[string]{Note: "hide", CorrelationID: 99}, request(99))
		return forward(s, p)
	})
	s.send(s.client, request(1))
	s.want(s.broker, request(99), request(1))
	s.send(s.broker, response(99), response(1))
	s.want(s.client, response(1))
}

func TestResponseFromASecondSourceWaitsItsTurn(t *testing.T) {
	other, dialled := socketPair(t)
	second := peer(dialled)
	s := newScene(t, func(s *scene, p relay.Pending[string]) error {
		if p.CorrelationID != 2 {
			return forward(s, p)
		}
		return s.conn.Reply(func(client socket.Conn) error {
			defer second.Dispose()
			second.Stream.To(client, nil)
			second.Stream.Frame()
			second.Stream.PassRest()
			second.Stream.Flush()
			return second.Stream.Err()
		})
	})
	s.send(other, response(2))
	s.send(s.client, request(1), request(2), request(3))
	for _, id := range []int32{1, 3} {
		s.want(s.broker, request(id))
		s.send(s.broker, response(id))
	}
	s.want(s.client, response(1), response(2), response(3))
}

func TestDrainAnswersWhatItForwardedAndDropsTheRest(t *testing.T) {
	s := newScene(t, forward)
	s.send(s.client, request(1))
	s.want(s.broker, request(1))
	s.conn.Drain(ending.Shutdown)
	s.send(s.client, request(2))
	s.send(s.broker, response(1))
	s.want(s.client, response(1))
	s.wantEnd(s.client)
	s.client.Close()
	s.wantEnd(s.broker)
	if got := <-s.endings; !errors.Is(got, ending.Shutdown) {
		t.Errorf("the handler was told %v", got)
	}
}

func TestDrainForwardsASparedRequestUnlessItHasDroppedAnEarlierOne(t *testing.T) {
	const spared = 9
	sparing := func(s *scene, p relay.Pending[string]) error {
		p.Spared = p.CorrelationID == spared
		return forward(s, p)
	}
	for _, dropsOne := range []bool{false, true} {
		s := newScene(t, sparing)
		s.send(s.client, request(1))
		s.want(s.broker, request(1))
		s.conn.Drain(ending.Bypass)
		if dropsOne {
			s.send(s.client, request(2), request(spared))
			s.client.Close()
			s.wantEnd(s.broker)
			continue
		}
		s.send(s.client, request(spared))
		s.want(s.broker, request(spared))
		s.send(s.broker, response(1), response(spared))
		s.want(s.client, response(1), response(spared))
		s.wantEnd(s.client)
	}
}

func TestDrainClosesWithNoTickOnceItDropsARequest(t *testing.T) {
	s := newScene(t, func(s *scene, p relay.Pending[string]) error {
		s.conn.Drain(ending.Bypass)
		return forward(s, p)
	})
	s.send(s.client, request(1))
	s.wantEnd(s.client)
}

func TestHeldDrainEndsWhenTheClientTakesTooLong(t *testing.T) {
	s := newScene(t, forward)
	s.conn.HoldDrain(5 * time.Second)
	s.conn.Drain(ending.Bypass)
	for id := range int32(2) {
		s.send(s.client, request(id))
		s.want(s.broker, request(id))
		s.send(s.broker, response(id))
		s.want(s.client, response(id))
		s.advance(4 * time.Second)
	}
	s.wantEnd(s.client)
}

func TestResponseOutOfOrderFailsTheConnection(t *testing.T) {
	s := newScene(t, forward)
	s.send(s.client, request(1))
	s.want(s.broker, request(1))
	s.send(s.broker, response(7))
	s.wantEnd(s.client)
	if got := <-s.endings; !ending.IsFailure(got, ending.BadResponse) {
		t.Errorf("the handler was told %v", got)
	}
}

func TestClientThatLeavesAbandonsWhatIsUnanswered(t *testing.T) {
	s := newScene(t, forward)
	s.send(s.client, request(5))
	s.client.Close()
	s.want(s.broker, request(5))
	if got := <-s.abandoned; got != 5 {
		t.Errorf("request %d was abandoned", got)
	}
	s.advance(2 * time.Minute)
	if got := <-s.endings; !errors.Is(got, ending.Lingering) {
		t.Errorf("behind a broker that never closes, the handler was told %v", got)
	}
}
