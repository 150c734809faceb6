package testserver

import (
	"os/exec"
	"syscall"
)

// confine runs a command as another user, if uid is not 0, and ends it with the tests.
func confine(command *exec.Cmd, uid, gid int) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if uid != 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
}
