package proxy_test

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/routing"
)

func (c *client) heartbeat() int16 {
	c.t.Helper()
	return c.ask(requestAt(kmsg.Heartbeat, 4)).(*kmsg.HeartbeatResponse).ErrorCode
}

func (c *client) commit() int16 {
	c.t.Helper()
	req := &kmsg.OffsetCommitRequest{Version: 8, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: topicName, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 7}},
	}}}
	for _, topic := range c.ask(req).(*kmsg.OffsetCommitResponse).Topics {
		return topic.Partitions[0].ErrorCode
	}
	return 0
}

func TestDrainLetsALoginFinish(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	c := f.bootstrap()
	equal(t, "handshake", c.handshake(1, "PLAIN"), 0)
	done := f.drain(t.Context(), f.bootstrap().login(1, goodToken))
	c.send(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(goodToken)})
	equal(t, "login", c.loginError(), 0)
	c.wantClosed()
	c.Close()
	must(t, <-done)
	f.wantCloses(ending.Shutdown, 2)
}

func TestDrainWaitsForTheLoginThatFollowsAGreeting(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	loggedIn := f.bootstrap().login(1, goodToken)
	c := f.bootstrap().as(java)
	done := f.drain(t.Context(), loggedIn)
	c.login(1, goodToken).wantClosed()
	c.Close()
	must(t, <-done)
}

func TestDrainEndsTheFetchesOfAFragileLoginFirst(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	idle, coordinator, fetcher := f.bootstrap().login(1, goodToken), f.bootstrap().login(1, goodToken), f.bootstrap().login(1, goodToken)
	idle.id = "another"
	fetcher.fetch(fetch(11))
	coordinator.heartbeat()
	done := f.drain(t.Context(), idle)
	fetcher.wantClosed()
	f.advance(2 * time.Second)
	equal(t, "heartbeat while the fetches have yet to move", coordinator.heartbeat(), 0)
	fetcher.Close()
	f.awaitConnections(1)
	f.advance(time.Second / 2)
	equal(t, "heartbeat while they log in elsewhere", coordinator.heartbeat(), 0)
	f.advance(time.Second)
	coordinator.wantClosed()
	coordinator.Close()
	must(t, <-done)
	f.wantCloses(ending.Shutdown, 3)
}

func TestDrainAnswersACoordinatorLookupThatComesBeforeTheClose(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c, lookUp := f.broker(1), requestAt(kmsg.FindCoordinator, 3)
	c.ask(lookUp)
	settings := f.Snapshot().Settings
	settings.Policy.Mode = routing.Bypass
	must(t, f.Reload(settings))
	// The last of these ticks starts the drain, and the next would close.
	f.advance(2250 * time.Millisecond)
	c.ask(lookUp)
	c.wantClosed()
	f.wantCloses(ending.Bypass, 1)
}

func TestDrainLetsARebalanceFinish(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c := f.consumer(0)
	c.ask(requestAt(kmsg.JoinGroup, 9))
	done := f.drain(t.Context(), f.bootstrap())
	c.ask(requestAt(kmsg.SyncGroup, 5))
	c.wantClosed()
	c.Close()
	must(t, <-done)
}

func TestDrainAnswersACommitThatComesBehindAHeartbeat(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	resume := make(chan struct{})
	brokers.on(func(c *call) bool {
		if c.key == kmsg.Heartbeat {
			<-resume
			_, _ = c.in.Peek(1)
		}
		return false
	})
	c := f.consumer(0)
	sent := c.send(requestAt(kmsg.Heartbeat, 4))
	brokers.last(kmsg.Heartbeat)
	done := f.drain(t.Context(), f.bootstrap())
	sent = append(sent, c.send(requestAt(kmsg.OffsetCommit, 8))...)
	close(resume)
	for _, request := range sent {
		c.receive(request)
	}
	c.wantClosed()
	c.Close()
	must(t, <-done)
}

func TestDrainGivesNoticeToAMemberThatWouldNotCommit(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	c := f.broker(0)
	c.ask(&kmsg.ApiVersionsRequest{})
	equal(t, "heartbeat", c.heartbeat(), 0)
	done := f.drain(t.Context(), f.bootstrap())
	equal(t, "commit", c.commit(), 0)
	equal(t, "heartbeat in the drain", c.heartbeat(), kerr.CoordinatorNotAvailable.Code)
	equal(t, "last commit", c.commit(), 0)
	equal(t, "commits at the broker", len(brokers.seen(kmsg.OffsetCommit)), 2)
	c.Close()
	must(t, <-done)
}

func TestBrokersResetReachesTheClientAsOne(t *testing.T) {
	t.Parallel()
	for reset, want := range map[bool]error{true: syscall.ECONNRESET, false: io.EOF} {
		brokers, f := setup(t)
		brokers.on(func(c *call) bool {
			if reset {
				must(t, c.Conn.(*net.TCPConn).SetLinger(0))
			}
			return c.Close() == nil
		})
		c := f.bootstrap()
		c.send(apiVersions())
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAProducerThatNeverReadsLearnsOfADrainFromItsNextWrite(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	c := f.broker(0)
	c.send(produce(0, nil))
	brokers.last(kmsg.Produce)
	f.advanceDuring(func() { must(t, f.Drain(t.Context())) })
	frame, _ := c.frame(produce(0, nil))
	if _, err := c.Write(frame); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the write gave %v, so the client would not send it again", err)
	}
}
