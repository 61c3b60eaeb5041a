// Package load is a Kafka client that sends encoded frames again and again,
// checks every byte of every response, and allocates nothing per request.
package load

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/bench/internal/frame"
	"github.com/zoneproxy/zoneproxy/bench/internal/mock"
)

const (
	// LocalBroker is the broker in the client's zone.
	LocalBroker = 0
	// remotePartition is the first that a broker in another zone leads.
	remotePartition = 1
)

// Config says what a Client talks to.
type Config struct {
	Bootstrap string
	// Route gives the address to dial for an advertised one, or refuses it.
	Route   func(advertised string) (string, error)
	TLS     *tls.Config
	Cluster mock.Config
	// Patience bounds the wait for a response or a hint.
	Patience time.Duration
}

// Client knows the cluster as it is advertised.
type Client struct {
	cfg     Config
	brokers map[int32]string
	topic   kmsg.MetadataResponseTopic
}

// Bootstrap learns the brokers and the first topic.
func Bootstrap(cfg Config) (*Client, error) {
	c := &Client{cfg: cfg}
	conn, err := c.open(cfg.Bootstrap, apiVersionsCall(), newCall(metadataRequest(mock.TopicName(0)), c.learn))
	if err != nil {
		return nil, fmt.Errorf("bootstrap: %w", err)
	}
	return c, conn.Close()
}

func (c *Client) learn(resp *kmsg.MetadataResponse) (err error) {
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != int(c.cfg.Cluster.Partitions) {
		return errors.New("not about the topic asked for")
	}
	c.topic = resp.Topics[0]
	c.brokers, err = c.route(resp.Brokers)
	return err
}

func (c *Client) route(brokers []kmsg.MetadataResponseBroker) (map[int32]string, error) {
	if len(brokers) != mock.Brokers {
		return nil, fmt.Errorf("%d brokers, not %d", len(brokers), mock.Brokers)
	}
	addrs := make(map[int32]string)
	for _, b := range brokers {
		addr, err := c.cfg.Route(net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
		if err != nil {
			return nil, err
		}
		addrs[b.NodeID] = addr
	}
	return addrs, nil
}

func (c *Client) leader(partition int32) string {
	return c.brokers[c.topic.Partitions[partition].Leader]
}

// open connects, and makes the calls one after another.
func (c *Client) open(addr string, calls ...*call) (*conn, error) {
	socket, err := net.DialTimeout("tcp", addr, c.cfg.Patience)
	if err != nil {
		return nil, err
	}
	if c.cfg.TLS != nil {
		socket = tls.Client(socket, c.cfg.TLS)
	}
	conn := &conn{Conn: socket, reader: frame.NewReader(socket)}
	err = conn.SetDeadline(time.Now().Add(c.cfg.Patience))
	for i := 0; err == nil && i < len(calls); i++ {
		err = conn.exchange(calls[i])
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// AwaitHint fetches from a leader in another zone until it is sent to the
// follower in the client's own. The mock brokers never hint, so the proxy did.
func (c *Client) AwaitHint() error {
	conn, err := c.open(c.leader(remotePartition), apiVersionsCall())
	if err != nil {
		return err
	}
	defer conn.Close()
	hinted := false
	fetch := c.fetchCall(remotePartition, 1, func(node int32) error {
		if hinted = node == LocalBroker; !hinted {
			return fmt.Errorf("a hint names broker %d, which is in another zone", node)
		}
		return nil
	})
	for giveUp := time.Now().Add(c.cfg.Patience / 2); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		if err := conn.exchange(fetch); err != nil || hinted {
			return err
		}
	}
	return errors.New("steering is not on: a leader in another zone gave no hint")
}

// Introduce has the proxy meet so many clients, each of which writes once to another zone.
func (c *Client) Introduce(clients int) error {
	conn, err := c.open(c.leader(remotePartition), apiVersionsCall())
	if err != nil {
		return err
	}
	defer conn.Close()
	write := c.produceCall(remotePartition)
	for i := 0; err == nil && i < clients; i++ {
		write.frame = frame.EncodeRequest(fmt.Sprint("service-", i), write.req)
		err = conn.exchange(write)
	}
	return err
}
