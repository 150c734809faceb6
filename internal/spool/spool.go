// Package spool holds more rows than memory should.
package spool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
)

// Rows holds rows in order: in memory while they are few, then in a temporary file.
type Rows struct {
	buf  []byte
	file File
}

const (
	inMemory    = 4 << 20
	small       = 64 << 10
	lengthBytes = 4
)

// Add appends a row.
func (s *Rows) Add(row change.Row) error {
	start := len(s.buf)
	if start > small && cap(s.buf) < inMemory {
		// Left to itself, append would copy the rows many times on the way there.
		s.buf = append(make([]byte, 0, inMemory+small), s.buf...)
	}
	s.buf = row.Encode(append(s.buf, make([]byte, lengthBytes)...))
	binary.BigEndian.PutUint32(s.buf[start:], uint32(len(s.buf)-start-lengthBytes))
	if len(s.buf) < inMemory {
		return nil
	}
	if err := s.file.Append(s.buf); err != nil {
		return err
	}
	s.buf = s.buf[:0]
	return nil
}

// Each visits the rows in order.
func (s *Rows) Each(visit func(change.Row) error) error {
	var in io.Reader = bytes.NewReader(s.buf)
	if size := s.file.Size(); size > 0 {
		in = bufio.NewReader(io.MultiReader(s.file.Section(0, size), in))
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
			return errDamaged
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

// Close removes the temporary file, if there is one.
func (s *Rows) Close() { s.file.Close() }
