// Package script is what the applications in Go share: their settings, commands and events.
package script

import (
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

// Topic is the topic to read.
func Topic() string { return os.Args[1] }

// Setting returns the value of a key=value argument, or "".
func Setting(key string) string {
	for _, pair := range os.Args[2:] {
		if value, found := strings.CutPrefix(pair, key+"="); found {
			return value
		}
	}
	return ""
}

// Seeds lists the bootstrap addresses.
func Seeds() []string { return strings.Split(Setting("bootstrap.servers"), ",") }

// Number returns a setting, or 0.
func Number(key string) int32 {
	n, _ := strconv.ParseInt(Setting(key), 10, 32) // fails on one that is absent
	return int32(n)
}

// Duration returns a setting in milliseconds, or 0.
func Duration(key string) time.Duration { return time.Duration(Number(key)) * time.Millisecond }

// Dialer connects from the zone's address. Go does not use the C library's connect, which sets it for others.
func Dialer() *net.Dialer {
	return &net.Dialer{Timeout: 10 * time.Second, LocalAddr: &net.TCPAddr{IP: net.ParseIP(os.Getenv("E2E_SOURCE"))}}
}
