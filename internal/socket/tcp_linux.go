package socket

import (
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// tcp calls the kernel without telling the scheduler, which is safe because the
// socket never blocks. The callbacks are bound once, so that no call allocates.
type tcp struct {
	*net.TCPConn
	raw    syscall.RawConn
	unread []byte

	tryRead func(fd uintptr) bool
	tryPeek func(fd uintptr) bool
	lender  wire.Lender
	read    int
	readErr syscall.Errno

	tryWrite func(fd uintptr) bool
	pieces   [][]byte
	writeErr syscall.Errno

	// lowWater is SO_RCVLOWAT, less one.
	lowWater int
	waker    atomic.Pointer[Waker]
	// These are guarded by the Waker's lock.
	tryArm func(fd uintptr)
	resume func()
	fd     int32
	armed  bool
}

const (
	// minLowWater: a shorter run comes in one burst anyway.
	minLowWater = 32 << 10
	// maxLowWater keeps a long frame flowing, and the kernel's buffers small.
	maxLowWater = 1 << 20
)

// wakeAt puts the next wake-up off until n bytes have come, which must be sure to.
// Waking for each packet would cost more than moving its bytes.
func (c *tcp) wakeAt(fd uintptr, n int) {
	if n = min(n, maxLowWater); n < minLowWater {
		n = 1
	}
	if value := int32(n); n-1 != c.lowWater {
		c.lowWater = n - 1
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
	}
}

// gathering reports whether a long run of n bytes is still on its way, and is better
// moved whole. The kernel's answer allows for errors, a close and a full buffer.
func (c *tcp) gathering(fd uintptr, n int) bool {
	return n >= minLowWater && !c.hasArrived(fd, n)
}

func (c *tcp) hasArrived(fd uintptr, n int) bool {
	c.wakeAt(fd, n)
	poll, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
	ready, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	if errno == unix.EINTR {
		return c.hasArrived(fd, n)
	}
	return ready != 0
}

func (c *tcp) Await() {
	if c.tryPeek == nil {
		c.tryPeek = func(fd uintptr) bool { return c.hasArrived(fd, 1) }
	}
	_ = c.raw.Read(c.tryPeek) // the next read has the error too
}

func newFast(conn net.Conn, unread []byte) Conn {
	tcpConn, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcpConn.SyscallConn()
	if err != nil {
		return nil
	}
	c := &tcp{TCPConn: tcpConn, raw: raw, unread: unread}
	c.tryRead, c.tryWrite = c.recv, c.send
	return c
}

func (c *tcp) ReadInto(l wire.Lender) (int, error) {
	if len(c.unread) > 0 {
		return takeUnread(&c.unread, l), nil
	}
	c.lender = l
	if err := c.raw.Read(c.tryRead); err != nil {
		return 0, err
	}
	return readResult("read", c.read, c.readErr)
}

func readResult(call string, n int, errno syscall.Errno) (int, error) {
	switch {
	case errno != 0:
		return 0, os.NewSyscallError(call, errno)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (c *tcp) recv(fd uintptr) bool {
	space := c.lender.Space()
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&space[0])), uintptr(len(space)), 0, 0, 0)
	if errno == unix.EAGAIN {
		c.wakeAt(fd, min(c.lender.Wanted(), len(space)))
		c.lender.Idle()
		return false
	}
	c.read, c.readErr = int(n), errno
	return true
}

func (c *tcp) WritePieces(pieces [][]byte) error {
	c.pieces, c.writeErr = pieces, 0
	err := c.raw.Write(c.tryWrite)
	c.pieces = nil
	if c.writeErr != 0 {
		return os.NewSyscallError("write", c.writeErr)
	}
	return err
}

func (c *tcp) send(fd uintptr) bool {
	for len(c.pieces) > 0 {
		var n uintptr
		var errno syscall.Errno
		if b := c.pieces[0]; len(c.pieces) == 1 {
			n, _, errno = syscall.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_NOSIGNAL, 0, 0)
		} else {
			n, errno = gather(fd, c.pieces)
		}
		if errno == unix.EAGAIN {
			return false
		}
		if c.writeErr = errno; errno != 0 {
			break
		}
		for len(c.pieces) > 0 && int(n) >= len(c.pieces[0]) {
			n -= uintptr(len(c.pieces[0]))
			c.pieces = c.pieces[1:]
		}
		if n > 0 {
			c.pieces[0] = c.pieces[0][n:]
		}
	}
	return true
}

// gather is apart from send so that a plain write does not pay for its stack frame.
//
//go:noinline
func gather(fd uintptr, pieces [][]byte) (uintptr, syscall.Errno) {
	var vectors [32]unix.Iovec
	pieces = pieces[:min(len(pieces), len(vectors))]
	for i, b := range pieces {
		vectors[i].Base = unsafe.SliceData(b)
		vectors[i].SetLen(len(b))
	}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(len(pieces))
	n, _, errno := syscall.RawSyscall(unix.SYS_SENDMSG, fd, uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	return n, errno
}

func (c *tcp) Release() {}
