// Package console is what tidemark's two commands share: log lines, exit codes and the version.
package console

import (
	"errors"
	"os"
	"runtime/debug"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/job"
)

// The exit codes.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitGap       = 3
	exitDifferent = 4
	exitBusy      = 5
	exitDeletes   = 6
)

// ExitCode returns the code with which a failure ends the process.
func ExitCode(err error) int {
	_, isGap := errors.AsType[*change.Gap](err)
	switch {
	case errors.Is(err, change.ErrInvalid):
		return exitUsage
	case isGap:
		return exitGap
	case errors.Is(err, job.ErrTooManyDeletes):
		return exitDeletes
	case errors.Is(err, job.ErrDifferent), errors.Is(err, job.ErrNotLoaded):
		return exitDifferent
	case errors.Is(err, change.ErrBusy):
		return exitBusy
	default:
		return exitFailed
	}
}

// PaceCollector lets the heap grow by half, and by 16 MB more, between collections. The live heap is
// mostly a few batches, which the default would collect all the time, and with large rows would double.
// The caller keeps the result alive. It counts as live, but is never touched, so it takes no memory.
func PaceCollector() (ballast [32][]byte) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return ballast
	}
	// Collecting while the ballast grows would only delay the start.
	debug.SetGCPercent(-1)
	defer debug.SetGCPercent(50)
	// In one piece, all of it would be cleared, and so touched, if it began in memory that had been used.
	for i := range ballast {
		ballast[i] = make([]byte, 1<<20)
	}
	return ballast
}

// release is set by the linker in a release's build.
var release string

// Version returns the release, or else the module's version as the Go tool stamped it.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
