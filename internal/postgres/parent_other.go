//go:build !linux

package postgres

import "syscall"

// stopWithParent needs Linux. Elsewhere the next Start stops a server that outlived its parent.
func stopWithParent(*syscall.SysProcAttr) {}
