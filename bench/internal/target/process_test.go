package target

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestRouteNeverGoesRoundTheProxy(t *testing.T) {
	const broker = "127.0.0.1:9092"
	for _, test := range []struct {
		target           Target
		advertised, want string
	}{
		{Direct(""), broker, broker},
		{HAProxy("", ""), broker, "127.0.0.1:22002"},
		{Zoneproxy("", ""), "127.0.0.1:22003", "127.0.0.1:22003"},
		{Zoneproxy("", ""), broker, ""},
		{KafkaProxy("", ""), "192.0.2.1:22003", ""},
	} {
		p := &Process{target: test.target, brokers: []string{broker}, ports: ports{22000, 3}}
		if got, err := p.Route(test.advertised); got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%s: got %q, %v; want %q", test.advertised, got, err, test.want)
		}
	}
}

func TestUsageAgreesWithGetrusage(t *testing.T) {
	spent := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	self := &Process{cmd: &exec.Cmd{Process: &os.Process{Pid: os.Getpid()}}}
	before := spent()
	usage, err := self.Usage()
	// getrusage rounds down to microseconds.
	after := spent() + 2*time.Microsecond
	if err != nil || usage.CPU < before || usage.CPU > after || usage.Resident < 1<<20 || usage.Peak < usage.Resident {
		t.Errorf("got %+v, %v; want CPU from %v to %v", usage, err, before, after)
	}
}

func TestEarlyExitShowsTheLog(t *testing.T) {
	_, err := Peer("", "cat /no/such/file").Start(t.Context(), Setup{Brokers: []string{"127.0.0.1:9092"}})
	if err == nil || !strings.Contains(err.Error(), "/no/such/file") {
		t.Errorf("got %v", err)
	}
}
