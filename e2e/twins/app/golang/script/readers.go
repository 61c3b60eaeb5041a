package script

import (
	"context"
	"sync"
)

// Read runs read for each partition on a goroutine of its own. Once stop returns, all have ended.
func Read(partitions []int32, read func(ctx context.Context, partition int32)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var readers sync.WaitGroup
	for _, partition := range partitions {
		readers.Go(func() { read(ctx, partition) })
	}
	return func() {
		cancel()
		readers.Wait()
	}
}
