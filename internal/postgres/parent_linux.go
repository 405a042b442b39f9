package postgres

import "syscall"

// stopWithParent asks for a clean shutdown if this process is killed.
func stopWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }
