package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/row"
)

// listPlaceholders stand for several columns.
var listPlaceholders = []string{"primary_key", "unique_key", "field_names"}

// targets fills in a sink's placeholders for each table. It returns false if a table cannot fill them.
func (v *vertex) targets(tables []*row.Table) (targets []connector.Target, ok bool) {
	declared := map[*option.Value]option.Info{}
	for _, s := range settingsOf(v.block.Options, v.specs) {
		if s.info != nil {
			declared[s.value] = *s.info
		}
	}
	for _, table := range tables {
		filled := *v.block.Options
		filled.Fields = slices.Clone(filled.Fields)
		for i, field := range filled.Fields {
			info, known := declared[field.Value]
			if !known || info.Role == option.RoleSecret || info.Role == option.RoleIgnored {
				continue
			}
			value, inserted := fillPlaceholders(field.Value, table)
			filled.Fields[i].Value = value
			if !v.checkLacking(field, info, table) || info.Path && !v.checkPath(field, value, inserted, table) {
				return nil, false
			}
		}
		targets = append(targets, connector.Target{Table: table, Options: v.options.Nested(&filled)})
	}
	return targets, true
}

// checkLacking refuses a placeholder that has no default, and for which the table has nothing. What is left would name
// another directory or table, such as the parent of all the others.
func (v *vertex) checkLacking(field option.Field, info option.Info, table *row.Table) bool {
	for _, name := range jobfile.Required(field.Value.Text) {
		// A list of columns may be left as it is, and the sink then knows that there is no such key.
		isList := slices.Contains(listPlaceholders, name) && !info.Path && field.Value.Text == "${"+name+"}"
		if text, _ := textFor(name, table); text == "" && !isList && slices.Contains(jobfile.Placeholders, name) {
			v.options.Errorf(field.Key, "${%s} is empty for the table %s", name, table.ID).
				WithFix(fmt.Sprintf(`remove it, or give it a default, as in "${%s:main}"`, name))
			return false
		}
	}
	return true
}

func (v *vertex) checkPath(field option.Field, filled *option.Value, inserted []string, table *row.Table) bool {
	if unfit := slices.IndexFunc(inserted, leavesDirectory); unfit >= 0 {
		v.options.Errorf(field.Key, "the name %q of table %s cannot be part of a path", inserted[unfit], table.ID).
			WithFix("rename it with a transform")
		return false
	}
	if strings.HasPrefix(filled.Text, "/") && strings.HasPrefix(field.Value.Text, "${") {
		v.options.Errorf(field.Key, "table %s lacks the part of its name that starts this path", table.ID).
			WithFix(`give the placeholder a default, as in "${schema_name:public}"`)
		return false
	}
	return true
}

func leavesDirectory(name string) bool {
	return name == "." || strings.Contains(name, "..") || strings.ContainsAny(name, `/\`) ||
		strings.ContainsFunc(name, unicode.IsControl)
}

// fillPlaceholders returns the value for one table, and the text that was put into it.
func fillPlaceholders(written *option.Value, table *row.Table) (*option.Value, []string) {
	filled := *written
	var inserted []string
	switch {
	case written.Kind == option.KindString:
		filled.Text = jobfile.Fill(written.Text, func(placeholder string) (string, bool) {
			text, known := textFor(placeholder, table)
			inserted = append(inserted, text)
			return text, known
		})
	case len(written.Items) == 1:
		placeholder, opened := strings.CutPrefix(written.Items[0].Text, "${")
		placeholder, closed := strings.CutSuffix(placeholder, "}")
		if inserted = columnsFor(placeholder, table); !opened || !closed || len(inserted) == 0 {
			return written, nil
		}
		filled.Items = nil
		for _, column := range inserted {
			filled.Items = append(filled.Items,
				&option.Value{Kind: option.KindString, Text: column, Position: written.Position})
		}
	}
	return &filled, inserted
}

func textFor(placeholder string, table *row.Table) (string, bool) {
	switch id := table.ID; placeholder {
	case "database_name":
		return id.Database, true
	case "schema_name":
		return id.Schema, true
	case "table_name":
		return id.Name, true
	case "schema_full_name":
		return row.TableID{Database: id.Database, Schema: id.Schema}.String(), true
	case "table_full_name":
		return id.String(), true
	}
	columns := columnsFor(placeholder, table)
	return strings.Join(columns, ","), len(columns) > 0
}

func columnsFor(placeholder string, table *row.Table) []string {
	switch placeholder {
	case "primary_key":
		return table.PrimaryKey.Columns
	case "unique_key":
		return table.FirstUniqueKey()
	case "field_names":
		return table.Names()
	}
	return nil
}
