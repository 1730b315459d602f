package file

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

// The save modes.
const (
	createSchema   = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	recreateSchema = "RECREATE_SCHEMA"
	requireSchema  = "ERROR_WHEN_SCHEMA_NOT_EXIST"
	ignoreSchema   = "IGNORE"

	appendData = "APPEND_DATA"
	dropData   = "DROP_DATA"
	refuseData = "ERROR_WHEN_DATA_EXISTS"

	replacePartitions = "REPLACE_PARTITIONS"
)

var (
	sinkPath    = option.String("path", "The directory to write to.").Required().Path()
	sinkFormat  = formatOption.Default("csv")
	sinkColumns = option.Strings("sink_columns", "The columns to write, in order; all if not set.")
	rowsPerFile = option.Int("batch_size", "The most rows in one file.").
			Default(1_000_000).Check(option.AtLeast(1)).Tuning()
	singleFile = option.Bool("single_file_mode", "Write one file per parallel task, with no number in its name.")
	emptyFile  = option.Bool("create_empty_file_when_no_data", "Write a file even if there are no rows.")

	partitionBy  = option.Strings("partition_by", "The columns whose values name the directories.")
	partitionDir = option.String("partition_dir_expression",
		"The directories; ${k0}=${v0}/${k1}=${v1}/... if not set.").Path().Template()
	keepPartition = option.Bool("is_partition_field_write_in_file", "Write the partition columns into the files too.")
	maxOpenFiles  = option.Int("max_open_files", "The most partitions that each task keeps a file open for.").
			Default(512).Check(option.AtLeast(1)).Tuning()

	nameExpression = option.String("file_name_expression", "The file name, with ${transactionId}, ${now} or ${uuid}.").
			Default("${transactionId}").Path().Template()
	nameTime      = option.String("filename_time_format", "The pattern of ${now}.").Default("yyyy.MM.dd")
	nameExtension = option.String("filename_extension", "The extension, in place of the format's own.")
	transactional = option.Bool("is_enable_transaction", "Put the transaction id in front of a name that lacks it.").
			Default(true)

	schemaMode = option.Enum("schema_save_mode", "What to do about the directory before a run.",
		createSchema, recreateSchema, requireSchema, ignoreSchema).Default(createSchema)
	dataMode = option.Enum("data_save_mode", "What to do about the files that the directory already holds.",
		appendData, dropData, replacePartitions, refuseData).Default(appendData)
	verifyFiles = option.Bool("verify_published_files",
		"Fail a batch run if a file that it has published goes missing before the run ends.").Default(true).Tuning()
)

func sinkOptions(ofStorage []option.Spec) []option.Spec {
	return withFormats(slices.Concat(ofStorage, []option.Spec{
		sinkPath, sinkFormat, sinkColumns, format.Codec, rowsPerFile, singleFile, emptyFile,
		partitionBy, partitionDir, keepPartition, maxOpenFiles,
		nameExpression, nameTime, nameExtension, transactional, schemaMode, dataMode, verifyFiles,
		option.IgnoredAt("save_mode", "use data_save_mode", "error", "append"),
		option.IgnoredAt("archive_compress_codec", "use compress_codec", "none"),
		option.IgnoredAt("preserve_source_filename", "use file_name_expression", "false"),
		option.IgnoredAt("merge_update_event", "use a RowKindExtractor transform", "false"),
		option.Ignored("tmp_path"), option.Ignored("have_partition"), option.Ignored("custom_filename"),
	}), func(f format.Format) []option.Spec { return f.SinkOptions })
}
