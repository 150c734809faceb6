package change

// Version numbers a cut of the change log. Later cuts have higher numbers.
type Version int64

// Phase is how far a copy has come.
type Phase string

// The phases of a copy. It is consistent only when ready.
const (
	PhaseLoading   Phase = "loading"
	PhaseResyncing Phase = "resyncing"
	PhaseReady     Phase = "ready"
)

// Checkpoint says what a reader has received.
type Checkpoint struct {
	// Source is the identity of the source.
	Source  string
	Version Version
	// Token is stored with the version's cut. After a restore the number may
	// come round again, but the token does not.
	Token string
	// Fingerprint changes with the entity's definition and column types.
	Fingerprint string
	Phase       Phase
	// Position is the last key copied, until the phase is ready.
	Position Row
}

// Op is what happened to a row or a record.
type Op string

// The operations that readers report.
const (
	OpInsert Op = "insert"
	OpUpdate Op = "update"
	OpDelete Op = "delete"
	OpRename Op = "rename"
	OpUpsert Op = "upsert"
)
