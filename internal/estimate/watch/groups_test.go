package watch

import "testing"

func TestParseHost(t *testing.T) {
	for host, want := range map[string]string{
		"/10.0.0.1":                "10.0.0.1",
		"app-7.internal/10.0.0.1":  "10.0.0.1",
		"/2001:db8:0:0:0:0:0:1":    "2001:db8::1",
		"/[2001:db8:0:0:0:0:0:1]":  "2001:db8::1",
		"/fe80:0:0:0:0:0:0:1%eth0": "fe80::1%eth0",
		"10.0.0.1:40000":           "10.0.0.1",
		"[2001:db8::1]:40000":      "2001:db8::1",
		"app-7.internal":           "invalid IP",
		"":                         "invalid IP",
	} {
		if got := parseHost(host).String(); got != want {
			t.Errorf("%q: got %s, want %s", host, got, want)
		}
	}
}
