//go:build !linux

package testserver

import "os/exec"

// confine does nothing here: run the tests as an ordinary user.
func confine(*exec.Cmd, int, int) {}
