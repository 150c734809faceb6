package config

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v4"

	"github.com/tidemark/tidemark/internal/change"
)

// Parse reads a configuration. The name is for messages.
func Parse(name string, data []byte) (*File, error) {
	if len(data) > MaxBytes {
		return nil, change.Invalidf("%s is larger than %d MiB; split it, or use patterns under `tables:`", name, MaxBytes>>20)
	}
	root, err := document(name, data)
	if err != nil {
		return nil, err
	}
	r := &reader{file: name}
	file := &File{Retention: DefaultRetention}
	r.settings(root,
		set("source", &file.Source, r.text),
		set("state", &file.State, r.text),
		set("feed", &file.Feed, r.feed),
		set("capture", &file.Capture, func(n *yaml.Node) Capture {
			return Capture(r.choice(n, string(CaptureNative), string(CaptureTriggers), string(CaptureReadOnly)))
		}),
		set("name", &file.Owner, r.word),
		set("retention", &file.Retention, r.duration),
		set("exclude", &file.Exclude, r.texts),
		set("tables", &file.Tables, r.tables),
		set("entities", &file.Entities, r.entities),
		set("exports", &file.Exports, r.exports),
		set("events", &file.Events, r.events),
	)
	if file.Source.Value == "" {
		r.fail(root, "`source:` is missing; add a line such as `source: sqlite:shop.db`")
	}
	return file, r.err
}

func document(name string, data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, change.Invalidf("%s is empty; `tidemark init SOURCE` writes one", name)
	} else if err != nil {
		return nil, syntaxError(name, err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF), err == nil && second.Content[0].ShortTag() == "!!null":
		return first.Content[0], nil
	case err != nil:
		return nil, syntaxError(name, err)
	default:
		return nil, Place{name, second.Line}.Errorf("a second YAML document starts here; keep one per file")
	}
}

func syntaxError(name string, err error) error {
	const fix = "check the indentation, brackets and quotes, and save the file as UTF-8"
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && syntax.Mark.Line > 0 {
		return Place{name, syntax.Mark.Line}.Errorf("not valid YAML: %s; %s", syntax.Message, fix)
	}
	return change.Invalidf("%s: not valid YAML: %w; %s", name, err, fix)
}

// named visits a mapping of names to settings, or a list whose items are bare
// names or such mappings.
func (r *reader) named(n *yaml.Node, visit func(name Text, settings *yaml.Node)) {
	r.items(n, func(item *yaml.Node) {
		if r.is(item, yaml.MappingNode) {
			r.entries(item, visit)
		} else {
			visit(r.text(item), &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
		}
	})
}

func (r *reader) tables(n *yaml.Node) []Table {
	var tables []Table
	r.named(n, func(name Text, settings *yaml.Node) {
		table := Table{Name: name}
		r.settings(settings,
			set("key", &table.Key, r.texts),
			set("history", &table.History, r.history),
			set("number", &table.Number, r.positive),
			setting{"columns", func(n *yaml.Node) {
				if r.is(n, yaml.SequenceNode) {
					table.Columns = r.texts(n)
				} else {
					table.AllColumns = r.flag(n)
				}
			}},
		)
		tables = append(tables, table)
	})
	return tables
}

func (r *reader) exports(n *yaml.Node) []Export {
	var exports []Export
	r.entries(n, func(name Text, settings *yaml.Node) {
		export := Export{Name: name, Deletes: DeletesApply}
		r.settings(settings,
			set("to", &export.To, r.text),
			set("entities", &export.Entities, r.exported),
			set("schema", &export.Schema, r.word),
			set("companies", &export.Companies, r.texts),
			set("deletes", &export.Deletes, func(n *yaml.Node) Deletes {
				return Deletes(r.choice(n, string(DeletesApply), string(DeletesMark), string(DeletesIgnore)))
			}),
			set("on_gap", &export.FailOnGap, func(n *yaml.Node) bool { return r.choice(n, "resync", "fail") == "fail" }),
			set("atomic", &export.Atomic, r.flag),
			set("format", &export.Format, r.fileFormat),
			set("spreadsheet", &export.Spreadsheet, r.flag),
			set("every", &export.Every, r.every),
		)
		if export.To.Value == "" {
			r.fail(settings, "export %q has no `to:`; add a line such as `to: sqlite:copy.db`", name.Value)
		}
		exports = append(exports, export)
	})
	return exports
}

func (r *reader) exported(n *yaml.Node) []Exported {
	var entities []Exported
	r.named(n, func(name Text, settings *yaml.Node) {
		entity := Exported{Entity: name}
		r.settings(settings, set("into", &entity.Into, r.word))
		entities = append(entities, entity)
	})
	if entities == nil {
		r.fail(n, "`entities:` lists nothing; name some, or remove it to export all")
	}
	return entities
}
