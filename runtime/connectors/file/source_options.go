package file

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
	"github.com/culvert/culvert/runtime/internal/schema"
)

// What becomes of a file once its rows are committed.
const (
	keepFile   = "none"
	deleteFile = "delete"
	moveFile   = "backup"
)

var (
	sourcePath   = option.String("path", "The file or directory to read.").Required().Path()
	sourceFormat = formatOption.Required()
	readColumns  = option.Strings("read_columns", "The columns to read, in order; all if not set.")
	partitions   = option.Bool("parse_partition_from_path", "Add a column for each key=value directory.").Default(true)

	recursive     = option.Bool("recursive_file_scan", "Read subdirectories too.").Default(true)
	filterPattern = patternOption("file_filter_pattern", "Read only files whose whole name or path matches.")
	extension     = option.String("filename_extension", "Read only files with this extension.")
	modifiedFrom  = momentOption("file_filter_modified_start", "Read only files changed at or after this local time.")
	modifiedUntil = momentOption("file_filter_modified_end", "Read only files changed before this local time.")
	minAge        = durationOption("file_min_age",
		"Leave a file alone until it has not changed for this long; 1s for a continuous source.").Tuning()
	newestFirst = option.Bool("sort_files_by_modification_time", "Read the newest file first, rather than by name.")
	failIfEmpty = option.Bool("fail_on_empty_directory",
		"Fail if there is no file to read at the start; if not set, only when that would empty a target.")
	ignoreMissing = option.Bool("ignore_missing_files",
		"Go on without the rows of a file that is removed or replaced before it is read.").Tuning()

	archiveOption = option.Enum("archive_compress_codec", "The kind of archive that each file is.",
		"none", "zip", "tar", "tar_gz", "gz").Default("none")
	memberPattern = patternOption("archive_filter_pattern", "Read only members whose whole name or path matches.")

	splitFiles = option.Bool("enable_file_split", "Share a large file among the readers.").Default(true).Tuning()
	splitSize  = option.Int64("file_split_size", "The bytes in each share of a file; chosen by its size if not set.").
			Check(option.AtLeast[int64](1)).Tuning()

	discoveryMode = option.Enum("discovery_mode",
		"Whether to keep looking for new files; continuous in a streaming job.", "once", "continuous")
	scanInterval = durationOption("scan_interval", "The pause between looks for new files.").
			Default(time.Second).Check(option.AtLeast(time.Millisecond)).Tuning()
	lastRowWait = durationOption("last_row_wait",
		"How long a file must stay unchanged before a last row without a line end counts as whole.").
		Default(30 * time.Second).Tuning()
	startMode = option.Enum("start_mode", "Whether a continuous source reads the files that are there at its start.",
		"earliest", "latest").Default("earliest")
	afterCommit = option.Enum("post_sync_action", "What becomes of a file once its rows are committed.",
		keepFile, deleteFile, moveFile).Default(keepFile)
	backupPath = option.String("backup_path", "Where post_sync_action = backup moves files to.").Path()
	syncMode   = option.Enum("sync_mode", "Only full: files are not compared with a target.", "full")

	tablesOption = tablesOf(nil)
)

func tablesOf(nested []option.Spec) option.Option[[]*option.Set] {
	return option.Objects("tables_configs", "Several tables, each with these same options.", nested...).
		Aliases("table_list").TableList()
}

func sourceOptions(ofStorage []option.Spec) []option.Spec {
	perTable := withFormats(slices.Concat(ofStorage, []option.Spec{
		sourcePath, sourceFormat, schema.Option, readColumns, partitions, format.Codec,
		recursive, filterPattern, extension, modifiedFrom, modifiedUntil, minAge, newestFirst, failIfEmpty,
		archiveOption, memberPattern, format.MaxExpansion, splitFiles, splitSize,
		ignoreMissing, discoveryMode, scanInterval, lastRowWait, startMode, afterCommit, backupPath, syncMode,
		option.Unsupported("retention_max_age", "Files in backup_path are never deleted."),
		option.Ignored("xml_root_tag"), option.Ignored("update_strategy"), option.Ignored("compare_mode"),
		option.Ignored("retention_check_interval"),
	}), func(f format.Format) []option.Spec { return f.SourceOptions })
	return append(slices.Clone(perTable), tablesOf(perTable))
}

func patternOption(name, help string) option.Option[*regexp.Regexp] {
	compile := func(_ *option.Set, v *option.Value) (*regexp.Regexp, error) {
		if _, err := regexp.Compile(v.Text); err != nil {
			if hasWildcard(v.Text) {
				err = fmt.Errorf("%w; it takes no wildcards, so %s", err, patternAdvice(name, v.Text))
			}
			return nil, err
		}
		return regexp.Compile("^(?s:" + v.Text + ")$")
	}
	return option.Custom(name, "regular expression", help, compile)
}

func hasWildcard(name string) bool { return strings.ContainsAny(name, "*?") }

// patternAdvice spells a shell's pattern as the value of an option.
func patternAdvice(name, wildcards string) string {
	expression := strings.NewReplacer(`\*\*`, ".*", `\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(wildcards))
	return fmt.Sprintf("choose files by a regular expression, such as %s = %q", name, expression)
}

func momentOption(name, help string) option.Option[time.Time] {
	return option.Custom(name, "date and time", help, func(_ *option.Set, v *option.Value) (time.Time, error) {
		moment, err := time.ParseInLocation(time.DateTime, v.Text, time.Local)
		if err != nil {
			return moment, fmt.Errorf("expected a time such as 2025-03-31 23:59:00, found %q", v.Text)
		}
		return moment, nil
	})
}

// durationOption takes 500ms, 10S, 1h30m, 7d or PT10S.
func durationOption(name, help string) option.Option[time.Duration] {
	return option.Custom(name, "duration", help, func(_ *option.Set, v *option.Value) (time.Duration, error) {
		text := strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(v.Text, " ", "")), "pt")
		count, inDays := strings.CutSuffix(text, "d")
		if days, err := strconv.ParseUint(count, 10, 16); err == nil && inDays {
			text = fmt.Sprintf("%dh", 24*days)
		}
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return 0, fmt.Errorf("expected a duration such as 500ms, 10s, 5m or 2h, found %q", v.Text)
		}
		return duration, nil
	})
}
