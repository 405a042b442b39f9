package guest

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// PrepareLoopback readies a new network namespace for a guest with no capabilities, and then becomes
// command. It runs outside the sandbox, with CAP_NET_ADMIN over that namespace alone.
func PrepareLoopback(command []string) error {
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0); err != nil {
		return fmt.Errorf("open the low ports: %w", err)
	}
	// With AI_ADDRCONFIG, glibc resolves nothing in a family whose only address is the usual one.
	if err := addIPv4(netip.MustParseAddr("127.0.0.2")); err != nil {
		return fmt.Errorf("add a loopback address: %w", err)
	}
	_ = addIPv6(netip.MustParseAddr("fd00::1")) // the kernel may have no IPv6

	// bwrap refuses to start with capabilities that its user lacks. They belong to a thread.
	runtime.LockOSThread()
	const prCapAmbient, clearAll = 47, 4
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, prCapAmbient, clearAll, 0, 0, 0, 0); errno != 0 {
		return fmt.Errorf("drop capabilities: %w", errno)
	}
	return fmt.Errorf("run %s: %w", command[0], syscall.Exec(lookPath(command[0], os.Getenv("PATH")), command, os.Environ()))
}

// An addressRequest has room for a struct ifreq or a struct in6_ifreq; see netdevice(7).
type addressRequest [40]byte

func addIPv4(address netip.Addr) error {
	var req addressRequest
	copy(req[:], "lo:1")
	binary.NativeEndian.PutUint16(req[16:], syscall.AF_INET)
	copy(req[20:], address.AsSlice())
	return req.send(syscall.AF_INET)
}

func addIPv6(address netip.Addr) error {
	const prefixLength, loopbackIndex = 128, 1
	var req addressRequest
	copy(req[:], address.AsSlice())
	binary.NativeEndian.PutUint32(req[16:], prefixLength)
	binary.NativeEndian.PutUint32(req[20:], loopbackIndex)
	return req.send(syscall.AF_INET6)
}

func (r *addressRequest) send(family int) error {
	socket, err := syscall.Socket(family, syscall.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFADDR, uintptr(unsafe.Pointer(r))); errno != 0 {
		return errno
	}
	return nil
}
