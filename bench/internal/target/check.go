package target

import (
	"context"
	"fmt"
)

// Check runs zoneproxy's check command to its end, and gives what that printed and its CPU.
func (t Target) Check(ctx context.Context, s Setup) ([]byte, Usage, error) {
	argv, err := t.command(s, ports{firstPort, len(s.Brokers)})
	if err != nil {
		return nil, Usage{}, err
	}
	argv[1] = "check"
	cmd := Pinned(ctx, s.CPU, argv...)
	report, err := cmd.CombinedOutput()
	if err != nil {
		return nil, Usage{}, fmt.Errorf("%w: %s", err, report)
	}
	ended := cmd.ProcessState
	return report, Usage{CPU: ended.UserTime() + ended.SystemTime()}, nil
}
