// Package load tests that brokers do no more for a client behind the proxy than for the same client with none.
package load

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	zone = harness.ZoneA
	// settling outlasts the longest fetch wait, and window takes in two.
	settling, window = 30 * time.Second, 50 * time.Second
	// ownID is the client.id of the proxy's own connections.
	ownID = "zoneproxy"
)

// A twin is one client through a proxy of its own, and the same with none.
type twin struct {
	name string
	// steered is set if it reads enough to be moved, which changes how its requests fall.
	steered         bool
	proxied, direct *harness.Meter
}

type site struct {
	*harness.Cluster
	twins []twin
	// lumpy has the writers held at each end of the window, since one late lump is 2% of its bytes.
	lumpy bool
	held  atomic.Bool
}

func TestOneWideTopic(t *testing.T) { testShape(t, shape{topics: 1, partitions: 1000}) }

func TestManyTopics(t *testing.T) { testShape(t, shape{topics: 2000, partitions: 1}) }

func testShape(t *testing.T, layout shape) {
	s := &site{Cluster: harness.StartCluster(t, harness.ClusterOptions{Properties: smallLogs()})}
	topics := layout.create(t, s.Cluster)
	t.Run("idle", func(t *testing.T) {
		s.consume(t, "Java", false, topics, nil)
		s.consume(t, "Java with a long wait", false, topics, harness.Properties{"fetch.max.wait.ms": "25000"})
		s.consume(t, "Java, routed", false, topics, nil, "--override", "via=route")
		s.consume(t, "Java, observed", false, topics, nil, "--mode", "observe")
		s.compare(t)
	})
	t.Run("busy", func(t *testing.T) {
		s.consume(t, "Java", true, topics, nil)
		s.consume(t, "Java, routed", true, topics, nil, "--override", "via=route")
		s.consume(t, "Java, observed", false, topics, nil, "--mode", "observe")
		if layout.topics == 1 {
			s.read(t, harness.KafkaPython{OldVersion: "2.3.0"}, "kafka-python 2, routed", true, topicName(topics, 0), nil)
		}
		s.pair("a producer", false, s.StartProxy(t), func(bootstrap string) string { return s.write(t, layout, bootstrap, topics) })
		s.compare(t)
	})
	t.Run("slow", func(t *testing.T) {
		s.lumpy = true
		// At one poll a second, the earlier records would last into the window.
		pausing := harness.Properties{"driver.pause.ms": "1000", "auto.offset.reset": "latest"}
		s.consume(t, "Java", true, topics, pausing)
		s.consume(t, "Java, routed", true, topics, pausing, "--override", "via=route")
		s.write(t, layout, s.Bootstrap(), topics)
		s.write(t, layout, s.Bootstrap(), topics)
		s.compare(t)
	})
}

func TestClusterWithNoRacks(t *testing.T) {
	s, layout := &site{Cluster: harness.StartCluster(t, harness.ClusterOptions{Properties: smallLogs(), NoRacks: true})}, shape{topics: 1, partitions: 1000}
	brokers, err := s.Admin.ListBrokers(t.Context())
	if harness.Must(t, "listing the brokers", err); brokers[0].Rack != nil {
		t.Fatalf("a broker has the rack %q", *brokers[0].Rack)
	}
	topics := layout.create(t, s.Cluster)
	s.consume(t, "Java", false, topics, nil)
	s.pair("a producer", false, s.StartProxy(t), func(bootstrap string) string { return s.write(t, layout, bootstrap, topics) })
	s.compare(t)
}

func smallLogs() harness.Properties {
	return harness.Properties{"log.index.size.max.bytes": "4096", "log.cleaner.threads": "1"}
}

// pair runs start twice. It gives the client's id.
func (s *site) pair(name string, steered bool, proxy *harness.Proxy, start func(bootstrap string) string) {
	s.twins = append(s.twins, twin{name, steered, s.Meter(start(proxy.Bootstrap())), s.Meter(start(s.Bootstrap()))})
}

func (s *site) consume(t *testing.T, name string, steered bool, prefix string, properties harness.Properties, flags ...string) {
	s.read(t, harness.Java{}, name, steered, prefix+"*", properties, flags...)
}

func (s *site) read(t *testing.T, driver harness.Consumer, name string, steered bool, topic string, properties harness.Properties, flags ...string) {
	s.pair(name, steered, s.StartProxy(t, append(flags, "--zone", string(zone))...), func(bootstrap string) string {
		client := harness.NewClient(bootstrap, zone, topic)
		client.Properties = properties
		harness.Consume(t, driver, client)
		meter := s.Meter(client.ID)
		harness.Eventually(t, harness.Patience, name+" fetches", func() error { return hasAny(meter.Requests(kmsg.Fetch)) })
		return client.ID
	})
}

func (s *site) runFor(t *testing.T, d time.Duration) {
	s.held.Store(false)
	time.Sleep(d)
	if s.lumpy {
		s.held.Store(true)
		s.drain(t)
	}
}

// drain waits until a period passes in which the twins together fetch less than a record.
func (s *site) drain(t *testing.T) {
	const period, periods = 4 * time.Second, 5
	var fetched []int64
	for range periods {
		before := s.fetched()
		time.Sleep(period)
		if fetched = append(fetched, s.fetched()-before); fetched[len(fetched)-1] < recordBytes {
			t.Logf("with the writers held, each %s brought %d bytes", period, fetched)
			return
		}
	}
	t.Fatalf("with the writers held, each %s still brought %d bytes", period, fetched)
}

func (s *site) fetched() (bytes int64) {
	for _, c := range s.twins {
		bytes += c.proxied.Reads().Total() + c.direct.Reads().Total()
	}
	return bytes
}

// compare charges each twin with what all of the proxies asked on their own connections.
func (s *site) compare(t *testing.T) {
	own := s.Meter(ownID)
	s.runFor(t, settling)
	for _, c := range s.twins {
		c.proxied.Reset()
		c.direct.Reset()
	}
	own.Reset()
	s.runFor(t, window)
	ownRequests, ownBytes := own.Load()
	for _, c := range s.twins {
		requests, bytes := c.proxied.Load()
		directRequests, directBytes := c.direct.Load()
		t.Run(c.name, func(t *testing.T) {
			byRequests, byBytes := float64(requests+ownRequests)/float64(directRequests), float64(bytes+ownBytes)/float64(directBytes)
			questions := c.proxied.Traffic(kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.ListOffsets)
			t.Logf("%.3f times the direct %d requests, and %.4f times the direct %d bytes; questions took %v", byRequests, directRequests, byBytes, directBytes, questions)
			switch {
			case directRequests == 0:
				t.Error("the direct client sent nothing")
			case c.steered:
				if c.proxied.Reads().RequireLocal(t, zone); byBytes > 1.01 {
					t.Error("want at most 1.01 times the bytes")
				}
			case byRequests > 1.05 || byBytes > 1.05:
				t.Error("want at most 1.05 times of each")
			}
		})
	}
	s.twins = nil
}
