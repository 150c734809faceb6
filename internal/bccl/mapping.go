package bccl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/format"
	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/viewfilter"
)

const maxMappingBytes = 4 << 20

// mappedField is an entry of a mapping file. Its Validate concerns only writing.
type mappedField struct {
	// FieldNo may be quoted.
	FieldNo                         json.RawMessage
	FieldName, MappedName, Function string
}

func underscored(name string) string { return strings.ReplaceAll(name, " ", "_") }

// defaultFields names every field as Business Central does, where that is known.
func defaultFields(x *project.Extract) []config.Field {
	fields := make([]config.Field, len(x.Fields.List))
	for i, f := range x.Fields.List {
		fields[i] = config.Field{Name: underscored(f.Name), Column: config.Text{Value: f.Column.Name}}
	}
	return fields
}

func mappingText(x *project.Extract) string {
	quote := func(name string) []byte { return format.AppendString(nil, underscored(name)) }
	lines := make([]string, len(x.Fields.List))
	for i, f := range x.Fields.List {
		lines[i] = fmt.Sprintf(`    {"FieldNo": %d, "FieldName": %s, "MappedName": %[2]s, "Validate": false}`, f.Number, quote(f.Name))
	}
	return fmt.Sprintf("{\n  %s: [\n%s\n  ],\n  \"ValidateOnInsert\": false,\n  \"ValidateOnModify\": false,\n  \"ValidateOnDelete\": false\n}\n",
		quote(x.Name), strings.Join(lines, ",\n"))
}

func (c *command) writeMapping(_ context.Context, x *project.Extract) error {
	return c.toOutput(func(out io.Writer) error {
		_, err := io.WriteString(out, mappingText(x))
		return err
	})
}

// toOutput writes the file after -o, or without one to standard output.
func (c *command) toOutput(write func(io.Writer) error) error {
	if c.output == "" {
		return write(c.stdout)
	}
	return replaceFile(localPath(c.output), 0o644, func(file *os.File) error { return write(file) })
}

// localPath lets a script written for Windows run anywhere.
func localPath(path string) string { return strings.ReplaceAll(path, `\`, "/") }

// fields returns those of the mapping file, or without one all.
func (c *command) fields(x *project.Extract) ([]config.Field, error) {
	if c.mapping == "" {
		return defaultFields(x), nil
	}
	file, err := os.Open(localPath(c.mapping))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, change.Invalidf("%s does not exist; `bccl -t mapping` writes one", c.mapping)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	mapped, err := parseMapping(file)
	var fields []config.Field
	if err == nil {
		fields, err = resolveMapping(mapped, x)
	}
	if err != nil {
		return nil, change.Invalidf("%s: %w", c.mapping, err)
	}
	return fields, nil
}

func parseMapping(file io.Reader) ([]mappedField, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxMappingBytes+1), unicode.BOMOverride(encoding.UTF8Validator)))
	if err != nil || len(data) > maxMappingBytes {
		return nil, fmt.Errorf("it must be UTF-8, or UTF-16 with a byte-order mark, and at most %d MiB", maxMappingBytes>>20)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", strings.Count(string(data[:syntax.Offset]), "\n")+1, err)
		}
		return nil, fmt.Errorf("it is not a JSON object: %w", err)
	}
	var fields []mappedField
	lists := 0
	for _, member := range members {
		if member[0] == '[' {
			lists, err = lists+1, json.Unmarshal(member, &fields)
		}
	}
	if lists != 1 || len(fields) == 0 || err != nil {
		return nil, errors.Join(errors.New("it must hold one list of fields, under the table's name, each with FieldNo, FieldName and MappedName"), err)
	}
	return fields, nil
}

// resolveMapping names every field that the source lacks, not just the first.
func resolveMapping(mapped []mappedField, x *project.Extract) ([]config.Field, error) {
	var fields []config.Field
	var lacking []string
	for _, m := range mapped {
		name := strings.TrimSpace(m.FieldName)
		number, _ := strconv.Atoi(strings.Trim(string(m.FieldNo), `" `))
		column, err := x.Fields.Find(viewfilter.Ref{Name: name})
		if err != nil && number != 0 && (name == "" || !x.Fields.ByPosition) {
			column, err = x.Fields.Find(viewfilter.Ref{Number: number})
		}
		if m.Function != "" || err != nil {
			lacking = append(lacking, strings.TrimSpace(fmt.Sprintf("%d %q %s", number, name, m.Function)))
		}
		fields = append(fields, config.Field{Name: cmp.Or(strings.TrimSpace(m.MappedName), name), Column: config.Text{Value: column.Name}})
	}
	if lacking != nil {
		return nil, fmt.Errorf("table %q of the source does not expose field %s; remove it from the mapping, or publish an API page that has it, "+
			"name that with --source, and give it `number:` under `tables:`", x.Label, strings.Join(lacking, ", "))
	}
	// The key is always written, under the name that it would have in a mapping.
	for i, f := range slices.Backward(x.Fields.List) {
		isMapped := slices.ContainsFunc(fields, func(m config.Field) bool { return m.Column.Value == f.Column.Name })
		if !isMapped && slices.Contains(x.Key, f.Column.Name) {
			fields = slices.Insert(fields, 0, defaultFields(x)[i])
		}
	}
	return fields, nil
}
