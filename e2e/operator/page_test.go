package operator

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// liveDemo is a running `zoneproxy demo --keep`.
type liveDemo struct {
	*harness.Process
	page, bootstrap string
}

func startDemo(t *testing.T) liveDemo {
	lines := make(chan string, 100)
	demo := liveDemo{Process: harness.Command{
		Name: "demo", Args: []string{harness.ProxyBinary(t), "demo", "--keep"}, OnLine: func(line string) { lines <- line },
	}.Start(t)}
	for timeout := time.After(time.Minute); demo.bootstrap == ""; {
		select {
		case line := <-lines:
			if _, page, ok := strings.Cut(line, "Status page: "); ok {
				demo.page = page
			}
			_, demo.bootstrap, _ = strings.Cut(line, "Bootstrap in use1-az1: ")
		case <-timeout:
			t.Fatal("the demo did not say where it listens")
		}
	}
	return demo
}

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// open fails the test if the page throws, or the browser blocks any of it.
func open(t *testing.T, url string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.test 127.0.0.1, MAP *.* ~NOTFOUND, EXCLUDE 127.*"))
	browser, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(browser)
	console, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range console {
			if err == nil && message.Source != "network" {
				t.Errorf("the console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		quit()
		<-watched
	})
	page := tab{t, ctx}
	page.do(chromedp.EmulateViewport(1320, 800), chromedp.Navigate(url))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	harness.Must(p.t, "driving the browser", chromedp.Do(p.ctx, steps...))
}

func (p tab) await(what, script, pattern string) {
	p.t.Helper()
	harness.Eventually(p.t, time.Minute, what, func() error {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")"))
		if err == nil && !regexp.MustCompile("(?s)"+pattern).MatchString(got) {
			err = fmt.Errorf("got %q, want %q", got, pattern)
		}
		return err
	})
}

// shows waits until the visible text of an element matches.
func (p tab) shows(selector, pattern string) {
	p.t.Helper()
	p.await(selector, fmt.Sprintf("document.querySelector(%q)?.innerText", selector), pattern)
}

func (p tab) fitsWidth(pixels int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(pixels, 800))
	p.await("what is off screen or cut", `[...document.querySelectorAll("header *, main *")].filter(e => e.checkVisibility() &&
		e.getBoundingClientRect().right > Math.min(innerWidth, e.closest("section")?.getBoundingClientRect().right ?? innerWidth) + 1).map(e => e.outerHTML.slice(0, 80))`, "^$")
	p.await("the page fits", "document.documentElement.scrollWidth <= innerWidth", "true")
}

func TestStatusPage(t *testing.T) {
	demo := startDemo(t)

	t.Run("the demo", func(t *testing.T) {
		page := open(t, demo.page)
		page.shows("#saved", `Saved\s+\$[1-9]`)
		page.shows("#share", `[1-9]\d% less`)
		for client, remedy := range map[string]string{
			"checkout": "--keyless-topics", "connect-s3-sink": "client.rack=noop", "fraud-model": "--advertise", "legacy-etl": "Next to none",
		} {
			row := fmt.Sprintf(`[...document.querySelectorAll("#clients tr")].find(row => row.innerText.includes(%q))?.innerText`, client)
			page.await(client, row, `\$\d.*`+remedy)
		}
		page.shows("#brokers", `use1-az1.*use1-az2.*use1-az3`)
		page.shows("#rules", `use1-az2\s+10\.0\.32\.0/19`)
		page.await("ribbons of both kinds", `["local", "cross"].map(kind => document.querySelector("#flows path." + kind).getBBox().height > 10)`, "true,true")
		page.do(chromedp.Click("summary"))
		page.shows("#routes", `use1-az3\s+use1-az2\s+use1-az3\s+\d`)
		page.shows("#topics", `clicks.*orders|orders.*clicks`)
		page.fitsWidth(1320)
		page.fitsWidth(390)
	})

	t.Run("a client's name stays text", func(t *testing.T) {
		name := `<img src=x onerror="console.log(1)"></td><script>console.log(2)</script>` + strings.Repeat("w", 100)
		client, err := kgo.NewClient(kgo.SeedBrokers(demo.bootstrap), kgo.ClientID(name), kgo.Rack("noop"), kgo.ConsumeTopics("orders"))
		harness.Must(t, "connecting", err)
		defer client.Close()
		go func() {
			for !client.PollFetches(context.Background()).IsClientClosed() {
			}
		}()
		page := open(t, demo.page)
		page.shows("#clients", regexp.QuoteMeta(name[:80]))
		page.await("elements made from the name", `document.querySelectorAll("main img, main script").length`, "^0$")
		page.fitsWidth(1024)
	})

	t.Run("another site's name for this machine", func(t *testing.T) {
		open(t, strings.Replace(demo.page, "127.0.0.1", "rebound.test", 1)).shows("body", "--http-expose-status")
	})

	t.Run("from idle, through observing, a mistake and bypass, to gone", func(t *testing.T) {
		const rules = "cidr-blocks: %s@127.0.0.0/8\n"
		const observe = "mode: observe\n" + rules
		proxy := harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", demo.bootstrap}, Config: fmt.Sprintf(observe, home)})
		page := pageOf(t, proxy)
		page.shows("#flows", "No traffic yet")
		page.shows("#possible", "No traffic to measure")

		client := harness.NewClient(proxy.Bootstrap(), home, "orders").Connect(t, kgo.ConsumeTopics("orders"), kgo.SoftwareNameAndVersion("homegrown", "1.0"))
		// The demo's own proxy, which is behind this one, would hint a library that it knows. A quiet consumer would be left where it is.
		for records := 0; records < 200; {
			records += client.PollFetches(t.Context()).NumRecords()
		}
		page.shows("#possible", `Steering would save\s+\$(0\.\d*)?[1-9]`)
		page.shows("#findings", "does not know its own zone")

		proxy.Reconfigure(t, fmt.Sprintf(observe, "us-east-1a"))
		page.shows("#findings", "us-east-1a.*the racks are zone ids")
		proxy.Reconfigure(t, "mode: stear\n")
		page.shows("#findings", "Nothing was applied.*stear")

		proxy.Reconfigure(t, "mode: bypass\noverride: via=hint\n"+fmt.Sprintf(rules, home))
		page.shows("#findings", "Do not stop this proxy yet")
		page.shows("#overrides", `every client\s+via=hint`)
		page.shows("#findings", "Safe to stop")
		page.shows("#counters", `bypass: [1-9]`)
		proxy.Kill()
		page.shows("#link", "No answer from the proxy")
	})

	if err := demo.Stop(); err != nil {
		t.Errorf("the demo did not stop cleanly: %v", err)
	}
}

// TestScreenshot draws the page once it has a trend to show. With
// STATUS_SCREENSHOT set, it saves the picture that the docs use to that path.
func TestScreenshot(t *testing.T) {
	page := open(t, startDemo(t).page)
	page.await("the trend", `document.querySelector("#saved polyline")?.points.length >= 4`, "true")
	picture, err := chromedp.Run(page.ctx, chromedp.FullScreenshot(100))
	harness.Must(t, "taking the screenshot", err)
	if path := os.Getenv("STATUS_SCREENSHOT"); path != "" {
		harness.Must(t, "saving the screenshot", os.WriteFile(path, picture, 0o644))
	}
}
