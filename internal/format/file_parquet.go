package format

import (
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/change"
)

// The rows that a writer is given at once, and those that it holds, by [change.Row.Size].
const (
	columnBatchBytes = 256 << 10
	rowGroupBytes    = 16 << 20
)

// Parquet is the typed [Encoding]. Each child is a list of groups.
type Parquet struct {
	// UnsizedAsText writes decimals that declare no size as strings, which hold every digit.
	UnsizedAsText bool
}

// Extension implements [Encoding].
func (Parquet) Extension() string { return "parquet" }

// parquetPart places a part among a file's leaf columns: its own fields from
// first on, then those of its children, up to end.
type parquetPart struct {
	*Layout
	// depth counts the lists around the part. It is the repetition level of a
	// further row, and the definition level of a NULL.
	depth      int
	first, end int
	fields     []ParquetColumn
	children   []*parquetPart
}

// orderedGroup keeps its fields in the order added; a [parquet.Group] sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) Fields() []parquet.Field { return g.fields }

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
}

func (f Parquet) newSchema(l *Layout) (*parquet.Schema, *parquetPart) {
	group := &orderedGroup{Group: parquet.Group{}}
	group.add(OpName, parquet.Encoded(parquet.String(), &parquet.RLEDictionary))
	group.add(VersionName, parquet.Int(64))
	root := f.newPart(l, group, 0, len(group.fields))
	return parquet.NewSchema("record", group), root
}

func (f Parquet) newPart(l *Layout, group *orderedGroup, depth, first int) *parquetPart {
	p := &parquetPart{Layout: l, depth: depth, first: first}
	for _, column := range l.Columns[l.Inherited:] {
		field := f.Column(column.Type)
		p.fields = append(p.fields, field)
		group.add(column.Name, parquet.Optional(field.Node))
	}
	p.end = first + len(p.fields)
	for _, below := range l.Children {
		element := &orderedGroup{Group: parquet.Group{}}
		child := f.newPart(below, element, depth+1, p.end)
		p.children = append(p.children, child)
		p.end = child.end
		group.add(below.Child, parquet.List(element))
	}
	return p
}

type parquetEncoder struct {
	writer  *parquet.GenericWriter[any]
	root    *parquetPart
	version change.Version
	// columns holds the values that the writer has yet to be given. It compresses
	// those in given meanwhile, in the background, and so only into memory.
	columns, given [][]parquet.Value
	compressing    errgroup.Group
	// waiting is the size of their records, and held that of the row group's others.
	waiting, held int
}

// NewEncoder implements [Encoding].
func (f Parquet) NewEncoder(w io.Writer, l *Layout, version change.Version) Encoder {
	schema, root := f.newSchema(l)
	writer := NewParquetWriter(w, schema)
	return &parquetEncoder{
		writer: writer, root: root, version: version,
		columns: make([][]parquet.Value, root.end), given: make([][]parquet.Value, root.end),
	}
}

func (e *parquetEncoder) Encode(op change.Op, r *Record) error {
	e.add(0, parquet.ByteArrayValue([]byte(op)), 0, 0)
	e.add(1, parquet.Int64Value(int64(e.version)), 0, 0)
	if err := e.shred(e.root, r, 0); err != nil || e.waiting < columnBatchBytes {
		return err
	}
	return e.writeColumns()
}

func (e *parquetEncoder) writeColumns() error {
	if err := e.compressing.Wait(); err != nil {
		return err
	}
	e.columns, e.given = e.given, e.columns
	e.held += e.waiting
	e.waiting = 0
	e.compressing.Go(e.compress)
	if e.held < rowGroupBytes {
		return nil
	}
	e.held = 0
	return e.flush()
}

func (e *parquetEncoder) compress() error {
	for i, column := range e.writer.ColumnWriters() {
		if _, err := column.WriteRowValues(e.given[i]); err != nil {
			return err
		}
		e.given[i] = e.given[i][:0]
	}
	return nil
}

// flush ends a row group, and writes it out.
func (e *parquetEncoder) flush() error {
	if err := e.compressing.Wait(); err != nil {
		return err
	}
	return e.writer.Flush()
}

func (e *parquetEncoder) add(column int, v parquet.Value, repetition, definition int) {
	e.columns[column] = append(e.columns[column], v.Level(repetition, definition, column))
}

func (e *parquetEncoder) shred(p *parquetPart, r *Record, repetition int) error {
	e.waiting += r.Row.Size()
	for i, v := range r.Row[p.Inherited:] {
		if v.IsNull() {
			e.add(p.first+i, parquet.NullValue(), repetition, p.depth)
			continue
		}
		value, err := p.fields[i].Encode(v)
		if err != nil {
			return p.blame(p.Inherited+i, err)
		}
		e.add(p.first+i, value, repetition, p.depth+1)
	}
	for i, child := range p.children {
		if r.Children == nil || r.Children[i] == nil {
			for column := child.first; column < child.end; column++ {
				e.add(column, parquet.NullValue(), repetition, p.depth)
			}
			continue
		}
		level := repetition
		for _, row := range r.Children[i] {
			if err := e.shred(child, row, level); err != nil {
				return err
			}
			level = child.depth
		}
	}
	return nil
}

func (e *parquetEncoder) Close() error {
	if err := e.writeColumns(); err != nil {
		return err
	}
	if err := e.flush(); err != nil {
		return err
	}
	return e.writer.Close()
}

// Decode implements [Encoding].
func (f Parquet) Decode(r *io.SectionReader, l *Layout, visit func(change.Op, *Record) error) error {
	file, err := parquet.OpenFile(r, r.Size(), parquet.SkipPageIndex(true))
	if err != nil {
		return err
	}
	schema, root := f.newSchema(l)
	if !slices.EqualFunc(schema.Columns(), file.Schema().Columns(), slices.Equal) || !parquet.EqualNodes(schema, file.Schema()) {
		return errOtherColumns
	}
	columns := make([][]parquet.Value, root.end)
	for i, group := range file.RowGroups() {
		for row, err := range ParquetRows(group, file.Metadata().RowGroups[i].TotalByteSize) {
			if err != nil {
				return err
			}
			row.Range(func(column int, values []parquet.Value) bool {
				columns[column] = values
				return true
			})
			op := change.Op(columns[0][0].String())
			if err := visit(op, root.assemble(columns)); err != nil {
				return err
			}
		}
	}
	return nil
}

// assemble takes one row of the part from the front of the columns.
func (p *parquetPart) assemble(columns [][]parquet.Value) *Record {
	r := p.newRecord()
	for i, field := range p.fields {
		r.Row[p.Inherited+i] = field.Decode(columns[p.first+i][0])
		columns[p.first+i] = columns[p.first+i][1:]
	}
	for i, child := range p.children {
		if columns[child.first][0].DefinitionLevel() < child.depth {
			for column := child.first; column < child.end; column++ {
				columns[column] = columns[column][1:]
			}
			continue
		}
		for more := true; more; {
			r.Children[i] = append(r.Children[i], child.assemble(columns))
			more = len(columns[child.first]) > 0 && columns[child.first][0].RepetitionLevel() == child.depth
		}
	}
	return r
}

// FlatParquetSchema returns a schema with the given columns, in their order.
func FlatParquetSchema(names []string, nodes []parquet.Node) *parquet.Schema {
	group := &orderedGroup{Group: parquet.Group{}}
	for i, name := range names {
		group.add(name, nodes[i])
	}
	return parquet.NewSchema("record", group)
}

// NewParquetWriter writes version 1 pages and plain values, which every reader knows.
func NewParquetWriter(w io.Writer, schema *parquet.Schema) *parquet.GenericWriter[any] {
	return parquet.NewGenericWriter[any](w, schema, parquet.Compression(fastSnappy{&parquet.Snappy}), parquet.DataPageVersion(1),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.PageBufferSize(64<<10))
}

// fastSnappy is Snappy at its usual level. The library's own takes nearly three times as long.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }
