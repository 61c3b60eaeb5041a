package socket

import (
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Waker watches sockets whose readers have left, so that a quiet connection
// needs no goroutine, whose stack would be most of its memory.
type Waker struct {
	epoll *os.File
	done  sync.WaitGroup

	mu     sync.Mutex
	fd     int
	parked map[int32]*tcp
}

// NewWaker starts a Waker. It must be closed, after all of its sockets.
func NewWaker() (*Waker, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// Non-blocking, it is itself watched by Go's poller, and takes no thread.
	_ = unix.SetNonblock(fd, true)
	w := &Waker{epoll: os.NewFile(uintptr(fd), "epoll"), fd: fd, parked: map[int32]*tcp{}}
	raw, err := w.epoll.SyscallConn()
	if err != nil {
		return nil, err
	}
	w.done.Go(func() { _ = raw.Read(w.wakeReadable) })
	return w, nil
}

func (w *Waker) wakeReadable(fd uintptr) bool {
	var events [64]unix.EpollEvent
	for n := len(events); n == len(events); {
		n = pollNow(fd, events[:])
		w.mu.Lock()
		for _, event := range events[:n] {
			w.wake(w.parked[event.Fd])
		}
		w.mu.Unlock()
	}
	return false
}

func pollNow(fd uintptr, events []unix.EpollEvent) int {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, fd, uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// wake starts the reader of c, if it is parked. c may be nil.
func (w *Waker) wake(c *tcp) {
	if c != nil && c.resume != nil {
		// A closed socket's number may be another's by now.
		if w.parked[c.fd] == c {
			delete(w.parked, c.fd)
		}
		go c.resume()
		c.resume = nil
	}
}

// Close stops the Waker.
func (w *Waker) Close() {
	_ = w.epoll.Close()
	w.done.Wait()
}

func (c *tcp) Park(w *Waker, resume func()) bool {
	if len(c.unread) > 0 {
		return false
	}
	c.waker.Store(w)
	// Holding the lock orders this against Close, which must find the socket either closed here or parked.
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.tryArm == nil {
		c.tryArm = c.arm
	}
	if c.raw.Control(c.tryArm) != nil || !c.armed {
		return false
	}
	c.resume, w.parked[c.fd] = resume, c
	return true
}

func (c *tcp) arm(fd uintptr) {
	operation := unix.EPOLL_CTL_ADD
	if c.armed {
		operation = unix.EPOLL_CTL_MOD
	}
	c.fd = int32(fd)
	c.wakeAt(fd, 1)
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: c.fd}
	c.armed = unix.EpollCtl(c.waker.Load().fd, operation, int(fd), &event) == nil
}

// Close also resumes a parked reader, which then finds the socket closed.
func (c *tcp) Close() error {
	err := c.TCPConn.Close()
	if w := c.waker.Load(); w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.wake(c)
	}
	return err
}
