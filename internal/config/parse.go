package config

import (
	"bytes"
	"errors"
	"io"
	"strings"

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
	r.settings(root, file.settings()...)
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
		return nil, syntaxError(name, data, err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF), err == nil && second.Content[0].ShortTag() == "!!null":
		return first.Content[0], nil
	case err != nil:
		return nil, syntaxError(name, data, err)
	default:
		return nil, Place{name, second.Line}.Errorf("a second YAML document starts here; keep one per file")
	}
}

const backslashFix = "in double quotes a backslash starts an escape, so write a Windows path in single quotes, or in none"

func syntaxError(name string, data []byte, err error) error {
	fix := "check the indentation, brackets and quotes, and save the file as UTF-8"
	if message := err.Error(); strings.Contains(message, "escape") || strings.Contains(message, "hex") {
		fix = backslashFix
	} else if bytes.ContainsRune(data, '\u00a0') {
		fix = "the file holds a no-break space, as text copied from a web page may; replace it with a plain one"
	}
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && syntax.Mark.Line > 0 {
		return Place{name, syntax.Mark.Line}.Errorf("not valid YAML: %s; %s", syntax.Message, fix)
	}
	return change.Invalidf("%s: not valid YAML: %w; %s", name, err, fix)
}

func (f *File) settings() []setting {
	return []setting{
		address.as("source", &f.Source, "The database or remote feed to track, such as sqlite:shop.db or postgres://USER@HOST/DATABASE.").required(),
		address.as("state", &f.State, "Where runs, schedules and event positions are kept: sqlite:PATH, or postgres://… for several workers."),
		feed().as("feed", &f.Feed, "The settings of a remote source."),
		choice(CaptureNative, CaptureTriggers, CaptureReadOnly).as("capture", &f.Capture, "How changes are found on SQL Server. History and events need triggers."),
		word.as("name", &f.Owner, "What the source calls this configuration. The default is the file's full path."),
		duration.as("retention", &f.Retention, "How long the change log is kept. The default is 7d."),
		texts.as("exclude", &f.Exclude, "Names or patterns of tables that are never tracked."),
		tables().as("tables", &f.Tables, "Tables, or patterns, that are tracked on their own. Each is also an entity."),
		entities().as("entities", &f.Entities, "Records made of several tables, or of a query."),
		exports().as("exports", &f.Exports, "Databases and folders to keep in step."),
		events().as("events", &f.Events, "Messages to send when records change."),
	}
}
