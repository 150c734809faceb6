// Package bc knows Business Central's numbers for tables and fields, and their
// names in its API and in its SQL database.
package bc

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/viewfilter"
)

// The numbers of system fields, and of the change log.
const (
	FieldSystemID   = 2000000000
	FieldModifiedAt = 2000000003
	TableChangeLog  = 405
)

// Table is a standard table.
type Table struct {
	Number int
	Name   string
	// Set is its entity set in the standard API.
	Set    string
	fields []field
}

// field is a standard field. property is its name in the API, if it is there.
type field struct {
	number         int
	name, property string
}

var tables = []Table{
	{15, "G/L Account", "accounts", nil},
	{17, "G/L Entry", "generalLedgerEntries", nil},
	{18, "Customer", "customers", []field{
		{1, "No.", "number"}, {2, "Name", "displayName"}, {3, "Search Name", ""}, {4, "Name 2", ""},
		{5, "Address", "addressLine1"}, {6, "Address 2", "addressLine2"}, {7, "City", "city"}, {8, "Contact", ""},
		{9, "Phone No.", "phoneNumber"}, {20, "Credit Limit (LCY)", "creditLimit"}, {21, "Customer Posting Group", ""},
		{22, "Currency Code", "currencyCode"}, {29, "Salesperson Code", "salespersonCode"}, {35, "Country/Region Code", "country"},
		{39, "Blocked", "blocked"}, {91, "Post Code", "postalCode"}, {92, "County", "state"}, {102, "E-Mail", "email"},
		{103, "Home Page", "website"}, {109, "Tax Liable", "taxLiable"},
	}},
	{23, "Vendor", "vendors", nil},
	{27, "Item", "items", nil},
	{32, "Item Ledger Entry", "itemLedgerEntries", nil},
	// The API's documents are not these tables row for row, so they have no set.
	{36, "Sales Header", "", nil},
	{37, "Sales Line", "", nil},
	{112, "Sales Invoice Header", "", nil},
	{113, "Sales Invoice Line", "", nil},
	{TableChangeLog, "Change Log Entry", "", []field{
		{1, "Entry No.", ""}, {2, "Date and Time", ""}, {4, "User ID", ""}, {5, "Table No.", ""}, {7, "Field No.", ""}, {8, "Field Caption", ""},
		{9, "Type of Change", ""}, {10, "Old Value", ""}, {11, "New Value", ""}, {12, "Primary Key", ""}, {26, "Changed Record SystemId", ""},
	}},
}

var systemFields = []field{
	{FieldSystemID, "SystemId", ""}, {2000000001, "SystemCreatedAt", ""}, {2000000002, "SystemCreatedBy", ""},
	{FieldModifiedAt, "SystemModifiedAt", "lastModifiedDateTime"}, {2000000004, "SystemModifiedBy", ""},
}

// ByNumber returns a standard table.
func ByNumber(number int) (Table, bool) {
	return find(func(t Table) bool { return t.Number == number })
}

// ByName returns the standard table that a source's table is, judging by its name:
// Customer, customers, or COMPANY$Customer$APP as in Business Central's own database.
func ByName(name string) (Table, bool) {
	if parts := strings.Split(name, "$"); len(parts) == 2 || len(parts) == 3 {
		name = parts[1]
	}
	name = viewfilter.Fold(name)
	return find(func(t Table) bool {
		return name == viewfilter.Fold(t.Name) || t.Set != "" && name == viewfilter.Fold(t.Set)
	})
}

func find(match func(Table) bool) (Table, bool) {
	if i := slices.IndexFunc(tables, match); i >= 0 {
		return tables[i], true
	}
	return Table{}, false
}
