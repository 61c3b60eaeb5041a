package app

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// An App is a running application. It is killed when its test ends.
type App struct {
	Library Library

	process *harness.Process
	stdin   *os.File

	mu     sync.Mutex
	events []Event
}

// Start returns at once. The application takes commands after its first Assigned.
func Start(t testing.TB, library Library, options Options) *App {
	t.Helper()
	harness.Must(t, "starting "+library.String(), library.Supports(options))
	args := slices.Concat(library.program(t, library), []string{options.Topic}, options.settings(library).Pairs())
	command := options.Command(t, library.String(), args...)

	reader, writer, err := os.Pipe()
	harness.Must(t, "making a pipe", err)
	defer reader.Close()
	t.Cleanup(func() { writer.Close() })
	a := &App{Library: library, stdin: writer}
	command.Stdin = reader
	command.OnLine = func(line string) {
		event, err := parseEvent(line)
		if err != nil {
			t.Errorf("%s printed %.200q: %v", library, line, err)
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.events = append(a.events, event)
	}
	a.process = command.Start(t)
	return a
}

// Events lists what the application has seen so far, in order.
func (a *App) Events() []Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.events)
}

// Await returns the first event that matches, waiting for it if need be. It fails if the application exits without one.
func (a *App) Await(t testing.TB, what string, matches func(Event) bool) Event {
	t.Helper()
	return a.awaitFrom(t, 0, what, matches)
}

func (a *App) awaitFrom(t testing.TB, first int, what string, matches func(Event) bool) (found Event) {
	t.Helper()
	what = fmt.Sprintf("%s: waiting for %s", a.Library, what)
	harness.Eventually(t, harness.Patience, what, func() error {
		exited, events := a.Exited(), a.Events()
		if i := slices.IndexFunc(events[first:], matches); i >= 0 {
			found = events[first+i]
			return nil
		}
		err := fmt.Errorf("its last events are %v", events[max(0, len(events)-5):])
		if exited {
			t.Fatalf("%s: it exited, and %v", what, err)
		}
		return err
	})
	return found
}

// SeekToStart moves every assigned partition. Like every command it returns once the library has taken it,
// and Applied marks that place among the events.
func (a *App) SeekToStart(t testing.TB) {
	t.Helper()
	a.apply(t, "seek start")
}

// SeekToEnd may return before a library with EndsUnread has looked the end up. Its next End tells that it has.
func (a *App) SeekToEnd(t testing.TB) {
	t.Helper()
	a.apply(t, "seek end")
}

// SeekToTime moves to the first record written at or after a time, or to the end where there is none.
func (a *App) SeekToTime(t testing.TB, at time.Time) {
	t.Helper()
	a.apply(t, "seek "+strconv.FormatInt(at.UnixMilli(), 10))
}

// Pause pauses these assigned partitions, or all if none is named.
func (a *App) Pause(t testing.TB, partitions ...int32) {
	t.Helper()
	a.apply(t, "pause", partitions...)
}

// Resume undoes Pause.
func (a *App) Resume(t testing.TB, partitions ...int32) {
	t.Helper()
	a.apply(t, "resume", partitions...)
}

func (a *App) apply(t testing.TB, command string, partitions ...int32) {
	t.Helper()
	for _, partition := range partitions {
		command += " " + strconv.Itoa(int(partition))
	}
	before := len(a.Events())
	_, _ = fmt.Fprintln(a.stdin, command) // fails only after an exit, which the wait reports
	a.awaitFrom(t, before, strconv.Quote(command), func(e Event) bool { return e.Kind == Applied && e.Command == command })
}

// Stop has the application commit, leave its group and exit, which it must do with success.
// One that has exited already is left to Exited and Events to report.
func (a *App) Stop(t testing.TB) {
	t.Helper()
	if a.Exited() {
		return
	}
	a.stdin.Close()
	if err := a.process.Wait(harness.Patience); err != nil {
		t.Errorf("stopping: %v", err)
	}
}

// Exited reports whether the application has ended, by Stop, a fatal error or a crash. Its events are then complete.
func (a *App) Exited() bool { return a.process.Exited() }

// Log returns what the library has logged so far.
func (a *App) Log() string { return a.process.Log() }
