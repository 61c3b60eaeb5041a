package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Conn is a connection to a broker.
type Conn interface {
	kmsg.Requestor
	io.Closer
}

// Dial connects to a broker of the cluster.
type Dial func(context.Context) (Conn, error)

// ErrNoBrokers is the error of a cluster that answers, but lists no brokers.
var ErrNoBrokers = errors.New("the cluster lists no brokers")

// Gap is something that the cluster would not tell.
type Gap struct {
	// Request names the Kafka request that failed, in whole or in part.
	Request string `json:"request"`
	Reason  string `json:"reason"`
	// Unchecked is what the findings may therefore lack.
	Unchecked string `json:"unchecked"`
}

// question is one that the check can do without.
type question struct {
	key       kmsg.Key
	ask       func(*Cluster, context.Context, kmsg.Requestor) error
	unchecked string
}

var questions = []question{
	{kmsg.ApiVersions, (*Cluster).readVersions, "whether the brokers are AutoMQ, Inkless or too old for follower reads"},
	{kmsg.DescribeConfigs, (*Cluster).readConfigs, "whether topics are diskless or compacted"},
	{kmsg.ListOffsets, (*Cluster).probeLeaders, "whether only leaders serve a topic"},
}

// Survey asks a broker about its cluster, and changes nothing there. Only
// Metadata must be answered: any other failure becomes one of the cluster's
// Gaps, and redial then replaces the connection. Survey closes conn.
func Survey(ctx context.Context, conn Conn, redial Dial) (*Cluster, error) {
	broker := &Redialer{conn, redial}
	defer broker.HangUp()
	cluster := &Cluster{}
	if err := cluster.readMetadata(ctx, broker); err != nil {
		return nil, fmt.Errorf("asking for Metadata: %w", err)
	}
	for i, q := range questions {
		turn, cancel := shareOfTime(ctx, len(questions)-i)
		err := q.ask(cluster, turn, broker)
		cancel()
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil, ctx.Err()
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("no answer within its share of --timeout")
		}
		if err != nil {
			cluster.Gaps = append(cluster.Gaps, Gap{q.key.Name(), err.Error(), q.unchecked})
		}
	}
	return cluster, nil
}

// shareOfTime keeps a question that hangs from using up the time of those after it.
func shareOfTime(ctx context.Context, shares int) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Until(deadline)/time.Duration(shares))
}

// Redialer takes a new connection after a failed request, which may have left
// the old one closed or in mid-frame.
type Redialer struct {
	conn Conn
	dial Dial
}

// NewRedialer connects at the first request.
func NewRedialer(dial Dial) *Redialer { return &Redialer{dial: dial} }

// Request implements kmsg.Requestor.
func (r *Redialer) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if r.conn == nil {
		conn, err := r.dial(ctx)
		if err != nil {
			return nil, fmt.Errorf("connecting again: %w", err)
		}
		r.conn = conn
	}
	resp, err := r.conn.Request(ctx, req)
	// A deadline that falls just as the answer arrives closes the connection too.
	if err != nil || ctx.Err() != nil {
		r.HangUp()
	}
	return resp, err
}

// HangUp closes the connection, if there is one.
func (r *Redialer) HangUp() {
	if r.conn != nil {
		_ = r.conn.Close() // it may be broken already
		r.conn = nil
	}
}
