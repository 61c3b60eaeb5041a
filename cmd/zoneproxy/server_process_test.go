//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
)

const testTopic = "orders"

// serverProcess is `zoneproxy server` as a child process.
type serverProcess struct {
	t       *testing.T
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	// The addresses from the line that it logs when started.
	Listen, HTTP, Debug string
}

func startCluster(t *testing.T, cfg zonecluster.Config) *zonecluster.Cluster {
	t.Helper()
	cluster, err := zonecluster.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	if err := cluster.CreateTopic(testTopic, 3, 3); err != nil {
		t.Fatal(err)
	}
	return cluster
}

// startServer runs the server on free ports. In args, PORT stands for one more.
func startServer(t *testing.T, args string) *serverProcess {
	t.Helper()
	for attempt := 0; ; attempt++ {
		first := 20000 + rand.IntN(10000)
		s := launch(t, fmt.Sprintf("server --log-format json --http-listen-address 127.0.0.1:0 --broker-ports %d-%d %s",
			first, first+2, strings.ReplaceAll(args, "PORT", fmt.Sprint(first+3))))
		if s.awaitStart() {
			return s
		}
		if attempt == 10 || !strings.Contains(s.log(), "address already in use") {
			t.Fatal("the server did not start")
		}
	}
}

func launch(t *testing.T, args string) *serverProcess {
	t.Helper()
	s := &serverProcess{t: t, cmd: program(t, strings.Fields(args)...), logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(s.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	s.cmd.Stdout, s.cmd.Stderr = log, log
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait() // the tests read ProcessState
	}()
	t.Cleanup(func() {
		<-s.exited
		if t.Failed() || strings.Contains(s.log(), "DATA RACE") {
			t.Errorf("the server's log:\n%s", s.log())
		}
	})
	return s
}

func (s *serverProcess) awaitStart() (started bool) {
	await(s.t, "the start", func() bool {
		for line := range strings.Lines(s.log()) {
			started = started || strings.Contains(line, `"started"`) && json.Unmarshal([]byte(line), s) == nil
		}
		return started || s.hasExited()
	})
	return started
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (s *serverProcess) log() string {
	log, _ := os.ReadFile(s.logPath)
	return string(log)
}

func (s *serverProcess) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *serverProcess) signal(signal os.Signal) {
	s.t.Helper()
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

func (s *serverProcess) awaitExit(want int) {
	s.t.Helper()
	await(s.t, "the exit", s.hasExited)
	if got := s.cmd.ProcessState.ExitCode(); got != want {
		s.t.Errorf("got exit code %d, want %d", got, want)
	}
}

// fetchPage returns the status line and the body.
func fetchPage(address, path string) string {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + "\n" + string(body)
}

func (s *serverProcess) awaitPage(path, want string) {
	s.t.Helper()
	await(s.t, want+" at "+path, func() bool { return strings.Contains(fetchPage(s.HTTP, path), want) })
}

func (s *serverProcess) client(opts ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	// In a test binary franz-go does not know its version, and so would not be hinted.
	version, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "github.com/twmb/franz-go").Output()
	if err != nil {
		s.t.Fatal(err)
	}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SoftwareNameAndVersion("kgo", strings.TrimSpace(string(version))),
		kgo.SeedBrokers(s.Listen), kgo.DefaultProduceTopic(testTopic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordDeliveryTimeout(20 * time.Second), kgo.FetchMaxWait(50 * time.Millisecond), kgo.MetadataMinAge(50 * time.Millisecond),
	}, opts...)...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return client
}

// produceToEachPartition reaches all three brokers, each with enough to make its consumer busy at any pace.
func produceToEachPartition(t *testing.T, client *kgo.Client) error {
	value := strings.Repeat("x", 64<<10)
	return client.ProduceSync(t.Context(), kgo.StringRecord(value), kgo.StringRecord(value), kgo.StringRecord(value)).FirstErr()
}
