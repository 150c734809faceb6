package engine

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
)

// Log says what is captured of one table. The source stores it as JSON.
type Log struct {
	ID    int              `json:"id"`
	Table change.TableName `json:"table"`
	// Key is the table's own key, or nil. Its values are always logged.
	Key     []string    `json:"key"`
	Columns []LogColumn `json:"columns"`
	// Audit is the revision since which each row also says when it was written,
	// by whom, and in what context that the application set. Zero is not at all.
	Audit int `json:"audit,omitempty"`
	// FromWAL asks a [SlotKeeper] to fill the log from the write-ahead log, where it can.
	FromWAL bool `json:"from_wal,omitempty"`
	// Stamp is what the engine recognises its installed triggers by.
	Stamp string `json:"stamp"`
}

// LogColumn is a column of a tracked table that the log has, or once had, a place for.
type LogColumn struct {
	Name string `json:"name"`
	// Slot numbers the log's columns for old and new values, and the mask's bit.
	Slot int `json:"slot"`
	// Stored is the column's type in the log, as [Installer.Stored] gives it.
	// It is empty until the log has columns for the values.
	Stored string `json:"stored,omitempty"`
	// Values and Mask are the revisions of the definition since which the log
	// holds the column's values, and its bit in the mask. Zero is not at all.
	Values int `json:"values,omitempty"`
	Mask   int `json:"mask,omitempty"`
	// Type is the column's own, as an audited log took its values.
	Type change.Type `json:"type,omitzero"`
	// Optional is set when only audited readers need the values. If the column stops
	// fitting, triggers may go on without it, and say so with [LogPartial].
	Optional bool `json:"spare,omitempty"`
}

// maskBits keeps each word of a mask positive in a signed 32-bit integer: T-SQL
// takes a larger constant for a decimal, which & refuses.
const maskBits = 31

// Old names the log's column for the value before a change.
func (c LogColumn) Old() string { return fmt.Sprintf("o%d", c.Slot) }

// New names the log's column for the value after a change.
func (c LogColumn) New() string { return fmt.Sprintf("n%d", c.Slot) }

// Word names the log's column that holds the column's bit. A word is NULL when
// it is not known which columns changed.
func (c LogColumn) Word() string { return fmt.Sprintf("m%d", c.Slot/maskBits) }

// Bit returns the column's bit in its word.
func (c LogColumn) Bit() int64 { return 1 << (c.Slot % maskBits) }

// Column returns the log's place for a column of the table.
func (l Log) Column(name string) (LogColumn, bool) {
	i := slices.IndexFunc(l.Columns, func(c LogColumn) bool { return c.Name == name })
	if i < 0 {
		return LogColumn{}, false
	}
	return l.Columns[i], true
}

// Select returns the places of columns that the log has.
func (l Log) Select(names []string) []LogColumn {
	return change.Map(names, func(name string) LogColumn {
		column, _ := l.Column(name)
		return column
	})
}

// Valued returns the columns whose values are logged.
func (l Log) Valued() []LogColumn {
	return slices.DeleteFunc(slices.Clone(l.Columns), func(c LogColumn) bool { return c.Values == 0 })
}

// Word is a column of the log that holds a part of the mask.
type Word struct {
	Name    string
	Columns []LogColumn
}

// Words groups the columns that have a bit in the mask.
func Words(columns []LogColumn) []Word {
	var words []Word
	for _, column := range columns {
		if column.Mask == 0 {
			continue
		}
		i := slices.IndexFunc(words, func(w Word) bool { return w.Name == column.Word() })
		if i < 0 {
			i = len(words)
			words = append(words, Word{Name: column.Word()})
		}
		words[i].Columns = append(words[i].Columns, column)
	}
	return words
}

// Field is a column of a log table and its type.
type Field struct {
	Name, Type string
}

// Fields returns the columns that the log table needs beyond its fixed ones
// and those that it had for previous, which may be nil. No column is ever dropped.
func (l Log) Fields(previous *Log, wordType string) []Field {
	var fields []Field
	for _, column := range l.Columns {
		word := Field{column.Word(), wordType}
		if !slices.Contains(fields, word) {
			fields = append(fields, word)
		}
		if column.Stored != "" {
			fields = append(fields, Field{column.Old(), column.Stored}, Field{column.New(), column.Stored})
		}
	}
	if previous == nil {
		return fields
	}
	present := previous.Fields(nil, wordType)
	return slices.DeleteFunc(fields, func(f Field) bool { return slices.Contains(present, f) })
}

// LogOp is the operation of a log row.
type LogOp int64

// The operations. Those from LogTruncate up are gaps.
const (
	LogInsert LogOp = 1
	LogUpdate LogOp = 2
	LogDelete LogOp = 3
	// LogCandidate is a row that a write may have removed without a trigger.
	LogCandidate LogOp = 4
	// LogPartial is no change, and only [Cutter.Probe] returns it: it goes with a
	// row that has NULL for an optional column that no longer fitted.
	LogPartial  LogOp = 7
	LogTruncate LogOp = 8
	// LogUnreadable is a write whose trigger no longer fitted the table.
	LogUnreadable LogOp = 9
	// LogMiscounted and LogExpired are found by a probe, and are in no log: the
	// table has other rows than its log implies, or the engine has dropped changes.
	LogMiscounted LogOp = 10
	LogExpired    LogOp = 11
	// LogSlotLost and LogNoOldRow are found only by a [SlotKeeper]'s probe.
	LogSlotLost LogOp = 12
	LogNoOldRow LogOp = 13
)

// Cut records which changes a reader's snapshot saw.
type Cut struct {
	Version change.Version
	Token   string
	// Mark is the engine's own record of the snapshot.
	Mark string
	// Fresh is set when the reader's snapshot is older than what the cut stored.
	Fresh bool
}

// Window is the part of a table's log that To saw and From did not. The reader's
// snapshot may be older than what was stored for To. The zero From is before the first cut.
type Window struct {
	Log Log
	// Table is the tracked table as it is now. It has no name if its rows cannot be relied on.
	Table    change.Table
	From, To Cut
	// AtMost, unless zero, is how many rows the same SELECT had in this snapshot. See [Traits.CountWindows].
	AtMost int64
}
