package jdbc

import (
	"cmp"
	"context"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
)

// sourceStateVersion 2 has tallies in positions, and tables that start over in checkpoints.
const sourceStateVersion = 2

type source struct {
	database database
	// identity is that of the server. spansDatabases is set if a table lies outside the database of the URL.
	identity       string
	spansDatabases bool
	info           connector.SourceInfo
	// selections holds what is read for each of info.Tables, by the text of its id.
	selections map[string]*selection

	parallelism, chunkRows, chunkBytes int
	splitting                          splitting
	parking                            parking
}

func newSource(ctx context.Context, config connector.SourceConfig) (connector.Source, error) {
	options := config.Options
	db, _ := readDatabase(options)
	db.AllRows = !rowSecurity.Get(options)
	entries := readEntries(options)
	s := &source{
		database: db, selections: map[string]*selection{}, info: connector.SourceInfo{StateVersion: sourceStateVersion},
		parallelism: config.Parallelism,
		chunkRows:   min(cmp.Or(config.ChunkRows, row.TargetRows), row.TargetRows),
		chunkBytes:  min(cmp.Or(config.ChunkBytes, row.TargetBytes), row.TargetBytes),
		splitting: splitting{
			enabled: concurrentRead.Get(options), size: splitSize.Get(options),
			leastSpread: leastSpread.Get(options), greatestSpread: greatestSpread.Get(options),
		},
	}
	p := planner{
		source: s, output: config.Output, log: config.Log,
		seen: map[string]bool{}, families: map[string]*family{}, places: map[string]bool{},
	}
	narrow, oneInstant := narrowIntegers.Get(options), snapshotOption.Get(options)
	if err := options.Err(); err != nil {
		return nil, err
	}
	if !narrow {
		db.Parameters["tinyint1isbit"] = "false"
	}
	defer p.link.close()
	if err := p.plan(ctx, entries); err != nil {
		return nil, judge(db.dialect, err)
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	s.parking.park(&p.link)
	if oneInstant {
		return snapshotSource{s}, nil
	}
	return s, nil
}

func (s *source) Describe() connector.SourceInfo { return s.info }
