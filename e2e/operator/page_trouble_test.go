package operator

import (
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func pageOf(t *testing.T, proxy *harness.Proxy) tab {
	return open(t, "http://"+net.JoinHostPort(proxy.Host, "9080"))
}

func TestPageSaysWhatReadySays(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{NodeIDs: []int32{1}, SeparateController: true})
	broker := cluster.Brokers[0]
	broker.Kill(t)
	proxy := harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", cluster.Bootstrap(), "--shutdown-delay", "1m"}, NoWait: true})
	harness.Eventually(t, harness.Patience, "the proxy starts", func() error {
		_, err := proxy.Get(t.Context(), "/health")
		return err
	})
	page := pageOf(t, proxy)
	unready := func(why string) {
		t.Helper()
		page.shows("#link", "^Not ready$")
		page.shows("#findings", "This proxy is not ready: .*"+why)
		if body, err := proxy.Get(t.Context(), "/ready"); err == nil {
			t.Errorf("/ready says %s", body)
		}
	}
	unready("")
	page.shows("#saved", `^Saved\s+–\s+No traffic to measure$`)
	page.shows("#reasons", "^No traffic to measure")

	broker.Start(t)
	page.shows("#link", "^Live$")
	broker.Kill(t)
	unready("")
	broker.Start(t)
	page.shows("#link", "^Live$")
	proxy.Signal(syscall.SIGTERM)
	unready("shutting down")

	proxy.Kill()
	page.shows("#link", `No answer from the proxy.*These figures are \d+ seconds old`)
	page.do(chromedp.EmulateViewport(390, 300))
	page.await("the notice stays in view", `(scrollTo(0, 1e6), scrollY > 100 && document.getElementById("link").getBoundingClientRect().top >= 0)`, "true")
}

func TestPageFindsAClientAmongManyThatHaveEnded(t *testing.T) {
	const pastClients = 120
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	topic := cluster.CreateTopic(t, cluster.Spread(3)...)
	const config = "zone: use1-az1\ncount-by: topic,group\ncidr-blocks: use1-az1@127.0.0.0/8\n"
	proxy := harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", cluster.Bootstrap()}, Config: config})
	for i := range pastClients {
		settings := harness.NewClient(proxy.Bootstrap(), home, topic)
		settings.ID = fmt.Sprintf("job-%03d", i)
		client := settings.Connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DisableIdempotentWrite())
		harness.Must(t, "writing", client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: 1, Value: make([]byte, 100<<10)}).FirstErr())
		client.Close()
	}
	options := tenMegabytes()
	options.Limit = 0
	cluster.FeedWith(t, topic, options)
	steered := harness.NewClient(proxy.Bootstrap(), home, topic)
	steered.ID, steered.Group = "well-steered", "billing"
	harness.Consume(t, harness.FranzGo{}, steered)

	page := pageOf(t, proxy)
	page.shows("#clients tbody", `^well-steered.*group billing.*use1-az1.*Hinted\s+\$[1-9].*job-000.*Ended.*ago`)
	page.shows("#client-query output", fmt.Sprintf("^1–15 of %d$", pastClients+1))
	page.shows("#topics", topic+`\s+\$[1-9]`)
	page.shows("#groups", `billing\s+\$[1-9]`)
	page.do(chromedp.Click("button[name=next]"))
	page.shows("#clients tbody", "^job-014")
	page.do(chromedp.SendKeys("input[name=search]", "job-11"))
	page.shows("#client-query output", "^1–10 of 10$")

	t.Run("selected text does not stop the figures", func(*testing.T) {
		page.await("selecting", `(getSelection().selectAllChildren(document.querySelector("#saved h2")), window.seen = document.getElementById("saved").innerText)`, "Saved")
		page.await("the card goes on", `document.getElementById("saved").innerText !== seen && getSelection()`, "^Saved")
	})

	proxy.Reconfigure(t, config+"mode: observe\noverride: client-id=well-*,mode=steer\nmax-clients: 999\n")
	page.shows("#findings", "not applied: max-clients.*Restart.*some clients are still steered")
}
