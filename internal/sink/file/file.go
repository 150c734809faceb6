// Package file writes messages into a folder, in files that appear whole and sort in order.
package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/tidemark/tidemark/internal/sink"
)

// Sink is one folder, with one writer.
type Sink struct {
	Dir string
}

// Traits implements [sink.Sink].
func (s Sink) Traits() sink.Traits { return sink.Traits{Width: 10_000, Atomic: true} }

// Close implements [sink.Sink].
func (Sink) Close() {}

// Send names a file after its first message, so that a repeat replaces it.
func (s Sink) Send(_ context.Context, messages []sink.Message) []*sink.Failure {
	if err := s.write(messages); err != nil {
		return sink.Down(len(messages), err)
	}
	return make([]*sink.Failure, len(messages))
}

func (s Sink) write(messages []sink.Message) error {
	if err := os.MkdirAll(s.Dir, 0o777); err != nil {
		return err
	}
	for len(messages) > 0 {
		// JSON messages are lines, many to a file. An XML message is a file.
		count := 1
		for messages[0].ChangeType == "" && count < len(messages) && messages[count].ChangeType == "" {
			count++
		}
		if err := s.publish(messages[:count]); err != nil {
			return err
		}
		messages = messages[count:]
	}
	if runtime.GOOS == "windows" {
		// A folder cannot be flushed there.
		return nil
	}
	dir, err := os.Open(s.Dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s Sink) publish(messages []sink.Message) error {
	var data []byte
	for _, message := range messages {
		data = append(append(data, message.Body...), '\n')
	}
	first, extension := messages[0], "jsonl"
	if first.ChangeType != "" {
		extension = "xml"
	}
	temporary, err := os.Create(filepath.Join(s.Dir, ".writing"))
	if err != nil {
		return err
	}
	_, err = temporary.Write(data)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), filepath.Join(s.Dir, fmt.Sprintf("%012d-%s.%s", first.Number, first.ID, extension)))
}
