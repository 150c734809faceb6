// Package spool holds more rows than memory should.
package spool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
)

// Rows holds rows in order: in memory while they are few, then in a temporary file.
type Rows struct {
	buf  []byte
	file *os.File
}

const (
	inMemory    = 4 << 20
	lengthBytes = 4
)

// Add appends a row.
func (s *Rows) Add(row change.Row) (err error) {
	start := len(s.buf)
	s.buf = row.Encode(append(s.buf, make([]byte, lengthBytes)...))
	binary.BigEndian.PutUint32(s.buf[start:], uint32(len(s.buf)-start-lengthBytes))
	if len(s.buf) < inMemory {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "tidemark-rows-"); err != nil {
			return fmt.Errorf("spool rows: %w; point TMPDIR at a folder with room", err)
		}
		// Where an open file can be removed, a killed run leaves nothing behind.
		_ = os.Remove(s.file.Name())
	}
	if _, err = s.file.Write(s.buf); err != nil {
		return fmt.Errorf("spool rows: %w; point TMPDIR at a folder with room", err)
	}
	s.buf = s.buf[:0]
	return nil
}

// Each visits the rows in order.
func (s *Rows) Each(visit func(change.Row) error) error {
	var in io.Reader = bytes.NewReader(s.buf)
	if s.file != nil {
		if _, err := s.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		in = bufio.NewReader(io.MultiReader(s.file, in))
	}
	data := make([]byte, lengthBytes)
	for {
		if _, err := io.ReadFull(in, data[:lengthBytes]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		length := int(binary.BigEndian.Uint32(data[:lengthBytes]))
		data = slices.Grow(data[:0], length)[:length]
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
		row, whole := change.DecodeRow(data)
		if !whole {
			return errors.New("a temporary file is damaged")
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

// Close removes the temporary file, if there is one.
func (s *Rows) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
