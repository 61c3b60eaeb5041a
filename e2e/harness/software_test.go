package harness

import (
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The proxy decides by this name whether to hint.
func TestDriversNameTheirLibraries(t *testing.T) {
	for want, driver := range map[string]Consumer{
		`^kgo v1\.\d+\.\d+$`:     FranzGo{},
		`^sarama v1\.\d+\.\d+$`:  Sarama{},
		`^librdkafka 2\.16\.\d$`: Kcat{},
	} {
		t.Run(driver.String(), func(t *testing.T) {
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			Must(t, "listening", err)
			consume := driver.Consumer(t, NewClient(listener.Addr().String(), ZoneA, "topic"))
			var consuming sync.WaitGroup
			// Nothing answers it, so its error means nothing.
			consuming.Go(func() { _ = consume(t.Context(), func(Record) {}) })
			t.Cleanup(consuming.Wait)
			defer listener.Close()

			hello := acceptAPIVersions(t, listener)
			if got := hello.ClientSoftwareName + " " + hello.ClientSoftwareVersion; !regexp.MustCompile(want).MatchString(got) {
				t.Errorf("it calls itself %q, want %s", got, want)
			}
		})
	}
}

func acceptAPIVersions(t *testing.T, listener *net.TCPListener) *kmsg.ApiVersionsRequest {
	t.Helper()
	Must(t, "setting a deadline", listener.SetDeadline(time.Now().Add(Patience)))
	conn, err := listener.Accept()
	Must(t, "accepting", err)
	defer conn.Close()
	var size uint32
	Must(t, "reading a length", binary.Read(conn, binary.BigEndian, &size))
	frame := kbin.Reader{Src: make([]byte, size)}
	_, err = io.ReadFull(conn, frame.Src)
	Must(t, "reading a request", err)

	hello := kmsg.NewPtrApiVersionsRequest()
	_, hello.Version, _, _ = frame.Int16(), frame.Int16(), frame.Int32(), frame.NullableString()
	kmsg.SkipTags(&frame)
	Must(t, "decoding ApiVersions", hello.ReadFrom(frame.Src))
	return hello
}
