package main

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
)

// A mishap is what a broker does in place of answering the request with this correlation id.
type mishap func(client *net.TCPConn, correlation []byte)

var mishaps = map[string]mishap{
	"close": func(c *net.TCPConn, _ []byte) { c.Close() },
	"reset": func(c *net.TCPConn, _ []byte) { _ = c.SetLinger(0); c.Close() },
	"hang":  func(*net.TCPConn, []byte) {},
	"half an answer": func(c *net.TCPConn, id []byte) {
		_, _ = c.Write(slices.Concat([]byte{0, 0, 0, 99}, id))
	},
	"malformed answer": func(c *net.TCPConn, id []byte) {
		_, _ = c.Write(slices.Concat([]byte{0, 0, 0, 5}, id, []byte{0xff}))
	},
	"another request's answer": func(c *net.TCPConn, _ []byte) { _, _ = c.Write([]byte{0, 0, 0, 4, 9, 9, 9, 9}) },
}

// failOn gives the address of a relay to the cluster, on which requests with this key meet the mishap.
func failOn(t *testing.T, cluster *zonecluster.Cluster, key kmsg.Key, fail mishap) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(client *net.TCPConn) {
		defer client.Close()
		broker, err := net.Dial("tcp", cluster.Addrs()[0])
		if err != nil {
			t.Error(err)
			return
		}
		defer broker.Close()
		go func() { _, _ = io.Copy(client, broker) }()
		for {
			var header [12]byte
			if _, err := io.ReadFull(client, header[:]); err != nil {
				return
			}
			to := io.Writer(broker)
			// Each connection opens with ApiVersions v0, without which not even Metadata is asked.
			if kmsg.Key(binary.BigEndian.Uint16(header[4:])) == key && binary.BigEndian.Uint16(header[6:]) > 0 {
				to = io.Discard
			}
			_, _ = to.Write(header[:])
			_, _ = io.CopyN(to, client, int64(binary.BigEndian.Uint32(header[:]))-8)
			if to == io.Discard {
				fail(client, header[8:])
			}
		}
	}
	go func() {
		for client, err := listener.AcceptTCP(); err == nil; client, err = listener.AcceptTCP() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

// evidence is, for each optional request, the flags under which its answer alone gives a finding, and that finding's words.
var evidence = map[kmsg.Key]struct{ flags, words string }{
	kmsg.ApiVersions:     {"--backend automq", "do not list AutoMQ's"},
	kmsg.DescribeConfigs: {"--keyless-topics orders", "compacted topics"},
	kmsg.ListOffsets:     {"--backend leaderless", "refused those that it does not lead"},
}

// compactedCluster shows its topic as compacted, and then lets edit change each response.
func compactedCluster(t *testing.T, edit func(kmsg.Response)) *zonecluster.Cluster {
	t.Helper()
	cluster := checkedCluster(t)
	cluster.Intercept(func(x zonecluster.Exchange) {
		if resp, ok := x.Response.(*kmsg.DescribeConfigsResponse); ok {
			resp.Resources[0].Configs = []kmsg.DescribeConfigsResponseResourceConfig{{Name: "cleanup.policy", Value: kmsg.StringPtr("compact")}}
		}
		edit(x.Response)
	})
	return cluster
}

// expectGap requires that the failed request is reported, and costs its own finding and no other.
func expectGap(t *testing.T, upstream string, failed kmsg.Key, reason string) {
	t.Helper()
	// Side by side, since a hang makes each wait.
	var runs sync.WaitGroup
	defer runs.Wait()
	for key, e := range evidence {
		cmd := program(t, strings.Fields("check --json --strict --timeout 4s --zone use1-az1 --upstream "+upstream+" "+e.flags)...)
		runs.Go(func() {
			out, _ := cmd.Output()
			var report check.Report
			if err := json.Unmarshal(out, &report); err != nil {
				t.Errorf("%s: %v in %s", e.flags, err, out)
				return
			}
			if gaps := report.Gaps; len(gaps) != 1 || gaps[0].Request != failed.Name() || !strings.Contains(gaps[0].Reason, reason) || len(report.Brokers) != 3 {
				t.Errorf("%s: want three brokers and one gap, in %s with %q, got %s", e.flags, failed.Name(), reason, out)
			}
			wantCode, wantFindings := 1, 1
			if key == failed {
				wantCode, wantFindings = 0, 0
			}
			if code := cmd.ProcessState.ExitCode(); code != wantCode || len(report.Findings) != wantFindings || strings.Count(string(out), e.words) != wantFindings {
				t.Errorf("%s: exit code %d, with %s\nwant %d, and %d findings with %q", e.flags, code, out, wantCode, wantFindings, e.words)
			}
		})
	}
}

func TestCheckOutlivesABrokenConnection(t *testing.T) {
	for key := range evidence {
		for name, fail := range mishaps {
			t.Run(key.Name()+"/"+name, func(t *testing.T) {
				t.Parallel()
				reason := key.Name()
				if name == "hang" || name == "half an answer" {
					reason = "--timeout"
				}
				expectGap(t, failOn(t, compactedCluster(t, func(kmsg.Response) {}), key, fail), key, reason)
			})
		}
	}
}

// editing changes the responses of one type.
func editing[R kmsg.Response](edit func(R)) func(kmsg.Response) {
	return func(resp kmsg.Response) {
		if typed, ok := resp.(R); ok {
			edit(typed)
		}
	}
}

func TestCheckOutlivesARefusal(t *testing.T) {
	unlisted := func(key kmsg.Key) func(kmsg.Response) {
		return editing(func(r *kmsg.ApiVersionsResponse) {
			r.ApiKeys = slices.DeleteFunc(slices.Clone(r.ApiKeys), func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() })
		})
	}
	for _, tc := range []struct {
		key    kmsg.Key
		reason string
		edit   func(kmsg.Response)
	}{
		{kmsg.ApiVersions, "UNSUPPORTED_VERSION", unlisted(kmsg.ApiVersions)},
		{kmsg.DescribeConfigs, "UNSUPPORTED_VERSION", unlisted(kmsg.DescribeConfigs)},
		{kmsg.ListOffsets, "UNSUPPORTED_VERSION", unlisted(kmsg.ListOffsets)},
		{kmsg.ApiVersions, "INVALID_REQUEST", editing(func(r *kmsg.ApiVersionsResponse) {
			if r.Version > 0 {
				r.ErrorCode, r.ApiKeys = kerr.InvalidRequest.Code, nil
			}
		})},
		{kmsg.DescribeConfigs, "TOPIC_AUTHORIZATION_FAILED for orders", editing(func(r *kmsg.DescribeConfigsResponse) {
			r.Resources[0].ErrorCode = kerr.TopicAuthorizationFailed.Code
		})},
		{kmsg.ListOffsets, "UNKNOWN_SERVER_ERROR for orders", editing(func(r *kmsg.ListOffsetsResponse) {
			for i := range r.Topics[0].Partitions {
				r.Topics[0].Partitions[i].ErrorCode = kerr.UnknownServerError.Code
			}
		})},
		{kmsg.DescribeConfigs, "no answer for orders", editing(func(r *kmsg.DescribeConfigsResponse) { r.Resources = nil })},
		{kmsg.ListOffsets, "no answer for orders", editing(func(r *kmsg.ListOffsetsResponse) { r.Topics = nil })},
	} {
		t.Run(tc.key.Name()+"/"+tc.reason, func(t *testing.T) {
			t.Parallel()
			expectGap(t, compactedCluster(t, tc.edit).Addrs()[0], tc.key, tc.reason)
		})
	}
}

func TestCheckAdvisesALoginOnlyIfMetadataIsCut(t *testing.T) {
	for _, tc := range []struct {
		key  kmsg.Key
		code int
		want string
	}{
		{kmsg.Metadata, 2, "--sasl-enable"},
		{kmsg.DescribeConfigs, 0, "Could not learn whether topics are diskless or compacted.\n  DescribeConfigs failed: "},
	} {
		cmd := program(t, "check", "--zone", "use1-az1", "--upstream", failOn(t, checkedCluster(t), tc.key, mishaps["close"]))
		out, _ := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != tc.code || !strings.Contains(string(out), tc.want) || strings.Contains(string(out), "SASL") != (code == 2) {
			t.Errorf("a close on %s: exit code %d, with\n%s\nwant %d and %q", tc.key.Name(), code, out, tc.code, tc.want)
		}
	}
}
