// Package mock is a three-zone Kafka cluster that stores nothing. It decodes and
// checks each distinct request once, and answers a repeat from an encoded frame.
package mock

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/zoneproxy/zoneproxy/bench/internal/frame"
)

// Brokers counts the brokers. Their node ids start at 0.
const Brokers = 3

// RoutedLeader leads every partition of a cluster with Config.Followers.
const RoutedLeader = 1

// An incremental fetch, in the session SessionID, gets records of so many partitions from 1 on.
const SessionID, BusyPartitions = 7, 4

// Rack gives a broker's zone.
func Rack(node int32) string { return fmt.Sprintf("zone-%c", 'a'+node) }

// TopicName gives the name of the i-th topic.
func TopicName(i int) string { return fmt.Sprintf("bench-%04d", i) }

func topicID(name string) [16]byte {
	sum := sha256.Sum256([]byte(name))
	return [16]byte(sum[:])
}

// Config describes a cluster.
type Config struct {
	Topics     int
	Partitions int32 // in each topic
	// Batch is what every partition holds.
	Batch []byte
	// AutoMQ shows broker 0 as the only replica of everything, as AutoMQ does to
	// a client in its zone, and requires that zone in client.id.
	AutoMQ bool
	// Followers, unless zero, makes RoutedLeader lead everything and refuse all fetches. It is 1 or 2: so many
	// brokers are in the zone of broker 0, and follow the partitions in turn.
	Followers int32
	TLS       *tls.Config
}

// Cluster is three brokers on loopback.
type Cluster struct {
	cfg       Config
	listeners [Brokers]net.Listener
	names     map[[16]byte]string

	mu      sync.Mutex
	replies [Brokers]map[string]*reply
	err     error
}

// reply pairs a request with its response, both with correlation id 0.
type reply struct{ request, response []byte }

// Start listens on ports that the kernel picks.
func Start(cfg Config) (*Cluster, error) {
	c := &Cluster{cfg: cfg, names: make(map[[16]byte]string)}
	for i := range cfg.Topics {
		c.names[topicID(TopicName(i))] = TopicName(i)
	}
	for node := range c.listeners {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			c.Close()
			return nil, err
		}
		c.listeners[node], c.replies[node] = listener, make(map[string]*reply)
	}
	for node := range int32(Brokers) {
		go c.accept(node)
	}
	return c, nil
}

// Addrs lists the brokers by node id.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, listener := range c.listeners {
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs
}

// Err gives the first request that a broker refused.
func (c *Cluster) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close stops listening. A connection ends when its peer closes it.
func (c *Cluster) Close() {
	for _, listener := range c.listeners {
		if listener != nil {
			listener.Close()
		}
	}
}

func (c *Cluster) accept(node int32) {
	for {
		conn, err := c.listeners[node].Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				c.fail(node, err)
			}
			return
		}
		if c.cfg.TLS != nil {
			conn = tls.Server(conn, c.cfg.TLS)
		}
		go c.serve(node, conn)
	}
}

func (c *Cluster) fail(node int32, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = fmt.Errorf("broker %d: %w", node, err)
	}
}

// serve writes each response by itself, as Kafka does.
func (c *Cluster) serve(node int32, conn net.Conn) {
	defer conn.Close()
	var (
		reader   = frame.NewReader(conn)
		last     = new(reply)
		response []byte
	)
	for {
		request, err := reader.Next()
		if err != nil || len(request) < frame.RequestRest {
			return
		}
		id := [4]byte(request[frame.RequestID:])
		clear(request[frame.RequestID:frame.RequestRest])
		if !bytes.Equal(request, last.request) {
			if last, err = c.replyTo(node, request); err != nil {
				c.fail(node, err)
				return
			}
			response = append(response[:0], last.response...)
		}
		copy(response[frame.ResponseID:], id[:])
		if _, err := conn.Write(response); err != nil {
			return
		}
	}
}

func (c *Cluster) replyTo(node int32, request []byte) (*reply, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.replies[node][string(request)]; ok {
		return known, nil
	}
	resp, err := c.answer(node, request)
	if err != nil {
		return nil, err
	}
	r := &reply{request: bytes.Clone(request), response: frame.EncodeResponse(resp)}
	c.replies[node][string(request)] = r
	return r, nil
}
