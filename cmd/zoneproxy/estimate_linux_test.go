package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal gives the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { screen.Close() })
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return screen, terminal
}

func TestEstimateShowsProgressUntilInterrupted(t *testing.T) {
	t.Parallel()
	screen, terminal := openTerminal(t)
	cmd := program(t, "estimate", "--duration", "30s", "--upstream", serveMock(t, mockCluster(1, "a", "b", "c")))
	var stdout bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, terminal
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	drawn := bufio.NewReader(screen)
	for percent := 0; percent < 15; {
		frame, err := drawn.ReadString('\r')
		if err != nil {
			t.Fatalf("the bar did not advance: %v", err)
		}
		_, _ = fmt.Sscanf(frame, "Watching the cluster %d%%", &percent) // other frames only clear the line
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(drawn) // a terminal ends with an error
	if err := cmd.Wait(); err != nil || !strings.Contains(stdout.String(), "can save") || strings.Contains(stdout.String(), "for 30s") {
		t.Errorf("got %v, with\n%s", err, &stdout)
	}
	if !strings.HasSuffix(string(rest), " \r") {
		t.Errorf("the bar was not cleared: %q", rest)
	}
}
