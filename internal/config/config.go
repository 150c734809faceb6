// Package config reads tidemark.yaml into plain values that remember where
// they were written.
package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/change"
)

// DefaultRetention is how long the change log is kept, unless the file says.
const DefaultRetention = 7 * 24 * time.Hour

// File is one configuration.
type File struct {
	// Dir is what relative paths are relative to.
	Dir string
	// Owner is the name under which the source records this file's needs.
	Owner     string
	Source    Text
	State     Text
	Feed      Feed
	Capture   Capture
	Retention time.Duration
	Exclude   []Text
	Tables    []Table
	Entities  []Entity
	Exports   []Export
	Events    []Event
}

// Capture is how changes are found, where an engine has more than one way.
type Capture string

// The choices for `capture:`. The zero value is native.
const (
	CaptureNative   Capture = "native"
	CaptureTriggers Capture = "triggers"
	CaptureReadOnly Capture = "read-only"
)

// Place is a line of a file. The zero Place is the command line.
type Place struct {
	File string
	Line int
}

// Errorf returns a configuration error at this place.
func (p Place) Errorf(format string, args ...any) error {
	return p.Wrap(fmt.Errorf(format, args...))
}

// Wrap makes err a configuration error at this place. A transient fault is
// not the file's, and passes through.
func (p Place) Wrap(err error) error {
	switch {
	case err == nil || errors.Is(err, change.ErrTransient):
		return err
	case p.File == "":
		return change.Invalidf("%w", err)
	default:
		return change.Invalidf("%s:%d: %w", p.File, p.Line, err)
	}
}

// Text is a value and where it was written.
type Text struct {
	Value string
	At    Place
}

// Table is an entry of `tables:`, whose name may be a pattern.
type Table struct {
	Name Text
	Key  []Text
	// Number is the table's in Business Central, or 0.
	Number int
	// AllColumns and Columns choose the columns whose updates `changes` names.
	AllColumns bool
	Columns    []Text
	// History is nil for none.
	History *History
}

// Entity is an entry of `entities:`.
type Entity struct {
	Root    Node
	Query   Text
	Company Text
	// TrackAll is `track: entity`. Otherwise Track lists what is tracked
	// besides the root.
	TrackAll bool
	Track    []Text
}

// Node is a table in an entity's tree.
type Node struct {
	Name  Text
	Table Text
	Key   []Text
	// Fields is nil when the file gives none.
	Fields   []Field
	Omit     []Text
	Where    Text
	View     Text
	On       []Link
	Required bool

	Lookups, Children, Watches []Node
}

// Field is a column or, when SQL is set, an expression. Name is empty for a
// column that keeps its own.
type Field struct {
	Name   string
	Column Text
	SQL    Text
}

// Link pairs a node's column with a column of its parent.
type Link struct {
	Column, Parent Text
}

// Deletes is what an export does with records that are gone.
type Deletes string

// The choices for `deletes:`.
const (
	DeletesApply  Deletes = "apply"
	DeletesMark   Deletes = "mark"
	DeletesIgnore Deletes = "ignore"
)

// Export is an entry of `exports:`.
type Export struct {
	Name Text
	To   Text
	// Entities is nil for all of them.
	Entities  []Exported
	Schema    string
	Companies []Text
	Deletes   Deletes
	FailOnGap bool
	Atomic    bool
	// Format is empty unless given. It and Spreadsheet are for files.
	Format      Format
	Spreadsheet bool
	Every       Every
}

// Exported is an entity of an export, and the table it goes into if that is
// not named after it.
type Exported struct {
	Entity Text
	Into   string
}
