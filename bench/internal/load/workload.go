package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zoneproxy/zoneproxy/bench/internal/mock"
)

// Kind is what a workload's connections do.
type Kind int

const (
	// Produce spreads the connections over the leaders.
	Produce Kind = iota
	// Fetch reads from the broker in the client's zone, which follows the first
	// partition read and two in three of the rest.
	Fetch
	// Idle is Fetch for connections that then rest, and so may be returned to their leader.
	Idle
	// Routed reads from a leader in another zone, as a library that is not hinted.
	Routed
	// InSession is Fetch within a fetch session, of which a few partitions are busy.
	InSession
	// RoutedInSession is Routed for such a client, which then names every partition each time.
	RoutedInSession
	// Metadata asks for all topics, and ProducersMetadata for each by name.
	Metadata
	ProducersMetadata
	// Heartbeat, Commit and Join are a classic group's requests.
	Heartbeat
	Commit
	Join
	// Churn makes a connection for each Produce, and counts connections.
	Churn
)

// minRequests makes a slow request's garbage collection count too.
const minRequests = 4

// Workload is a closed loop: each response is followed by a new request.
type Workload struct {
	Kind        Kind
	Connections int
	InFlight    int
	// Partitions counts those with records in each Fetch response, or those of a session or a commit.
	Partitions int32
}

// Result is what one Run did.
type Result struct {
	Requests int
	Elapsed  time.Duration
	// P50 and P99 are round trips, and zero unless one request is in flight in all.
	P50, P99 time.Duration
}

// Session is a workload with its connections open.
type Session struct {
	client   *Client
	workload Workload
	workers  []*worker
}

type worker struct {
	addr string
	conn *conn
	// opening are the calls with which a connection begins, and call is the one that it repeats.
	opening []*call
	call    *call
	done    int
}

// Open makes the workload's connections, and one request on each.
func (c *Client) Open(w Workload) (*Session, error) {
	s := &Session{client: c, workload: w}
	for i := range w.Connections {
		k := c.newWorker(w, int32(i))
		conn, err := c.open(k.addr, k.opening...)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("connection %d: %w", i+1, err)
		}
		k.conn = conn
		s.workers = append(s.workers, k)
	}
	return s, nil
}

func (c *Client) newWorker(w Workload, index int32) *worker {
	k := &worker{addr: c.brokers[LocalBroker], opening: []*call{apiVersionsCall()}}
	switch w.Kind {
	case Produce, Churn:
		partition := index % c.cfg.Cluster.Partitions
		k.addr, k.call = c.leader(partition), c.produceCall(partition)
	case Fetch:
		k.call = c.fetchCall(remotePartition, w.Partitions, stayLocal)
	case Idle:
		k.call = c.fetchCall(remotePartition, w.Partitions, func(int32) error { return nil })
	case Routed:
		k.addr, k.opening = c.brokers[mock.RoutedLeader], []*call{greeting("unknown")}
		k.call = c.routedCall(w.Partitions*c.cfg.Cluster.Followers, w.Partitions, noSession)
	case InSession:
		k.opening, k.call = append(k.opening, c.sessionCall(0, w.Partitions)), c.sessionCall(1, mock.BusyPartitions)
	case RoutedInSession:
		k.addr, k.opening = c.brokers[mock.RoutedLeader], []*call{greeting("unknown"), c.routedCall(w.Partitions, w.Partitions, 0)}
		k.call = c.routedCall(w.Partitions, mock.BusyPartitions, 0)
	case Metadata:
		k.call = c.metadataCall(metadataRequest())
	case ProducersMetadata:
		k.call = c.metadataCall(c.producersMetadata())
	case Heartbeat:
		k.call = heartbeatCall()
	case Commit:
		k.call = commitCall(w.Partitions)
	case Join:
		k.call = c.joinCall()
	}
	k.opening = append(k.opening, k.call)
	return k
}

// Close ends the connections.
func (s *Session) Close() {
	for _, k := range s.workers {
		k.conn.Close()
	}
}

// Run sends requests for about d. Nothing is in flight before or after it, so
// what a proxy spends in between belongs to exactly the requests counted.
func (s *Session) Run(ctx context.Context, d time.Duration) (Result, error) {
	var trips []time.Duration
	loop := s.pipeline
	switch w := s.workload; {
	case w.Kind == Churn:
		loop = s.churn
	case w.Connections*w.InFlight == 1:
		trips = make([]time.Duration, 0, d/(2*time.Microsecond)+minRequests)
		loop = func(k *worker, more func() bool) (err error) {
			for ; err == nil && more(); k.done++ {
				sent := time.Now()
				err = k.conn.exchange(k.call)
				trips = append(trips, time.Since(sent))
			}
			return err
		}
	}
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, k := range s.workers {
		k.done = 0
		group.Go(func() error {
			if err := k.conn.SetDeadline(start.Add(d + s.client.cfg.Patience)); err != nil {
				return err
			}
			return loop(k, func() bool { return ctx.Err() == nil && (k.done < minRequests || time.Since(start) < d) })
		})
	}
	err := group.Wait()
	result := Result{Elapsed: time.Since(start)}
	for _, k := range s.workers {
		result.Requests += k.done
	}
	if len(trips) > 0 {
		slices.Sort(trips)
		result.P50, result.P99 = trips[len(trips)/2], trips[len(trips)*99/100]
	}
	return result, err
}

func (s *Session) pipeline(k *worker, more func() bool) error {
	for c := k.conn; ; k.done++ {
		for int(c.sent-c.received) < s.workload.InFlight && more() {
			if err := c.send(k.call); err != nil {
				return err
			}
		}
		if c.sent == c.received {
			return nil
		}
		if err := c.receive(k.call); err != nil {
			return err
		}
	}
}

func (s *Session) churn(k *worker, more func() bool) error {
	for ; more(); k.done++ {
		k.conn.Close()
		conn, err := s.client.open(k.addr, k.opening...)
		if err != nil {
			return err
		}
		k.conn = conn
	}
	return nil
}

// Ping shows that every connection still works.
func (s *Session) Ping() error {
	for _, k := range s.workers {
		if err := errors.Join(k.conn.SetDeadline(time.Now().Add(s.client.cfg.Patience)), k.conn.exchange(k.call)); err != nil {
			return err
		}
	}
	return nil
}
