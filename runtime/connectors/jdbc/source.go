package jdbc

import (
	"cmp"
	"context"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/row"
)

const sourceStateVersion = 1

type source struct {
	database database
	info     connector.SourceInfo
	// selections holds what is read for each of info.Tables, by the text of its id.
	selections map[string]*selection

	parallelism, chunkRows, chunkBytes int
	splitting                          splitting
	parking                            parking
}

func newSource(ctx context.Context, config connector.SourceConfig) (connector.Source, error) {
	options := config.Options
	db, _ := readDatabase(options)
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
	where := trimStatement(whereCondition.Get(options))
	p := planner{source: s, output: config.Output, where: where, seen: map[string]bool{}}
	narrow := narrowIntegers.Get(options)
	if err := options.Err(); err != nil {
		return nil, err
	}
	if !narrow {
		db.Parameters["tinyint1isbit"] = "false"
	}
	defer p.link.close()
	// A table that is named has its own settings, even if a pattern matches it too.
	for _, patterns := range []bool{false, true} {
		for _, e := range entries {
			if e.regex != patterns {
				continue
			}
			if err := p.add(ctx, e); err != nil {
				return nil, judge(db.dialect, err)
			}
		}
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	s.parking.park(&p.link)
	return s, nil
}

func (s *source) Describe() connector.SourceInfo { return s.info }
