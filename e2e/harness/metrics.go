package harness

import (
	"strconv"
	"strings"
	"testing"
)

// Metrics is the text of a proxy's /metrics, or of several joined.
type Metrics string

// Metrics scrapes the proxy.
func (p *Proxy) Metrics(t testing.TB) Metrics {
	t.Helper()
	text, err := p.Get(t.Context(), "/metrics")
	Must(t, "scraping", err)
	return Metrics(text)
}

// Label is one condition for Sum.
func Label[T ~string](name string, value T) string { return name + "=" + strconv.Quote(string(value)) }

// Sum adds the series of a metric, named without its prefix, that have all of these labels.
func (m Metrics) Sum(t testing.TB, metric string, labels ...string) (sum float64) {
	t.Helper()
series:
	for line := range strings.Lines(string(m)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if bare, _, _ := strings.Cut(name, "{"); bare != "zoneproxy_"+metric {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(name, label) {
				continue series
			}
		}
		value, err := strconv.ParseFloat(text, 64)
		Must(t, "reading "+name, err)
		sum += value
	}
	return sum
}

// Saving is the bytes saved, net, as the manual says to work it out.
func (m Metrics) Saving(t testing.TB) float64 {
	t.Helper()
	return m.saving(t, "cross_zone")
}

// SavingBy is Saving for one topic, group or user.
func (m Metrics) SavingBy(t testing.TB, dimension, name string) float64 {
	t.Helper()
	return m.saving(t, dimension, Label(dimension, name))
}

func (m Metrics) saving(t testing.TB, prefix string, labels ...string) float64 {
	t.Helper()
	added := func(reason string) float64 {
		return m.Sum(t, prefix+"_remaining_bytes_total", append(labels, Label("reason", reason))...)
	}
	return m.Sum(t, prefix+"_avoided_bytes_total", labels...) - added("wrong_zone_proxy") - added("own_requests")
}

// Forecast is what Saving would be with the mode set to steer.
func (m Metrics) Forecast(t testing.TB) float64 {
	t.Helper()
	return m.Saving(t) + m.Sum(t, "cross_zone_remaining_bytes_total", Label("reason", "steering_off")) - m.Sum(t, "cross_zone_steering_would_add_bytes_total")
}

// LinesWith returns the lines that hold the text.
func (m Metrics) LinesWith(text string) (lines string) {
	for line := range strings.Lines(string(m)) {
		if strings.Contains(line, text) {
			lines += line
		}
	}
	return lines
}
