package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// showProgress draws a bar that fills over length, if out is a terminal, until hide is called.
func showProgress(out io.Writer, length time.Duration) (hide func()) {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	bar := progressbar.NewOptions64(int64(length), progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("Watching the cluster"),
		progressbar.OptionSetWidth(30), progressbar.OptionClearOnFinish())
	began, hidden := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	// A terminal that cannot be drawn on is no reason to give up the estimate.
	drawing.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			// A full bar would vanish while the last sample is taken.
			_ = bar.Set64(int64(min(time.Since(began), length-1)))
			select {
			case <-ticks:
			case <-hidden:
				_ = bar.Finish()
				return
			}
		}
	})
	return func() {
		close(hidden)
		drawing.Wait()
	}
}
