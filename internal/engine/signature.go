package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
)

// Hash returns a short digest of texts, for stamps and generated names.
func Hash(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// DecodeSignatures reads the two JSON signatures that [Cutter.Drift] compares.
func DecodeSignatures[T any](before, after string) (was, is T, err error) {
	if err = json.Unmarshal([]byte(before), &was); err == nil {
		err = json.Unmarshal([]byte(after), &is)
	}
	if err != nil {
		err = fmt.Errorf("read a tracked table's signature: %w", err)
	}
	return was, is, err
}

// ColumnDropped is the drift of a column that is no longer there. It matters
// when a column of the same name comes back with other values.
func ColumnDropped(name string) Drift {
	return Drift{Column: name, Cause: fmt.Sprintf("column %q was dropped or renamed", name)}
}

// ColumnChanged is the drift of a column whose values may all have changed.
func ColumnChanged(name string) Drift {
	return Drift{Column: name, Cause: fmt.Sprintf("column %q was changed or replaced", name)}
}
