package file

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"io"
	"os"

	"github.com/tidemark/tidemark/internal/change"
)

const (
	fanOut = 64
	// maxSplits stops the splitting of a bucket that one huge record fills.
	maxSplits = 3
)

// bucketBytes is the most that is read into memory at once. Tests lower it.
var bucketBytes = 4 << 20

// buckets groups rows by their first value, on disk, so that memory does not
// grow with their number. Rows of a group keep their order.
type buckets struct {
	dir     string
	splits  int
	seed    maphash.Seed
	buckets [fanOut]bucket
	buf     []byte
}

type bucket struct {
	file   *os.File
	writer *bufio.Writer
	size   int
}

func newBuckets(dir string, splits int) *buckets {
	return &buckets{dir: dir, splits: splits, seed: maphash.MakeSeed()}
}

func (b *buckets) add(row change.Row) (err error) {
	to := &b.buckets[maphash.String(b.seed, row[0].Text())%fanOut]
	if to.file == nil {
		if to.file, err = os.CreateTemp(b.dir, "*"+stagedSuffix); err != nil {
			return err
		}
		to.writer = bufio.NewWriterSize(to.file, 32<<10)
	}
	b.buf = row.Encode(append(b.buf[:0], 0, 0, 0, 0))
	binary.BigEndian.PutUint32(b.buf, uint32(len(b.buf)-4))
	to.size += len(b.buf)
	_, err = to.writer.Write(b.buf)
	return err
}

// groups passes on each group.
func (b *buckets) groups(visit func([]change.Row) error) error {
	for _, from := range b.buckets {
		var err error
		switch {
		case from.file == nil:
		case from.size > bucketBytes && b.splits < maxSplits:
			smaller := newBuckets(b.dir, b.splits+1)
			if err = from.each(smaller.add); err == nil {
				err = smaller.groups(visit)
			}
			smaller.close()
		default:
			err = from.groups(visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *buckets) close() {
	for _, each := range b.buckets {
		if each.file != nil {
			_ = each.file.Close()
			_ = os.Remove(each.file.Name())
		}
	}
}

func (b bucket) groups(visit func([]change.Row) error) error {
	groups := map[change.Value][]change.Row{}
	err := b.each(func(row change.Row) error {
		groups[row[0]] = append(groups[row[0]], row)
		return nil
	})
	for _, group := range groups {
		if err == nil {
			err = visit(group)
		}
	}
	return err
}

func (b bucket) each(visit func(change.Row) error) error {
	if err := b.writer.Flush(); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(io.NewSectionReader(b.file, 0, int64(b.size)), 32<<10)
	for {
		var length uint32
		if err := binary.Read(reader, binary.BigEndian, &length); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		data := make([]byte, length)
		if _, err := io.ReadFull(reader, data); err != nil {
			return err
		}
		row, whole := change.DecodeRow(data)
		if !whole {
			return errors.New(b.file.Name() + " was changed while in use")
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}
