package main

func init() {
	register("database-refresh", "2,000,000 orders replace as many in PostgreSQL, against a copy into an empty table",
		withPostgres(plainOrders, benchRefresh))
	register("database-refresh-keyed", "the same with a primary key", withPostgres(keyedOrders, benchRefresh))
}

func benchRefresh(p *postgresBench) error {
	if err := p.fillOrigin(); err != nil {
		return err
	}
	// copyAfter fills the table with old rows and runs a statement, both outside the timing, unless it is a plain load.
	copyAfter := func(statement, options string) func() (sample, error) {
		return p.turn(func() (sample, error) {
			if options != "" {
				if _, err := p.copyPipe(); err != nil {
					return nil, err
				}
				age := "UPDATE orders SET note = 'old' WHERE id < 10; " + statement + "; CHECKPOINT"
				if _, err := p.copy.Exec(age); err != nil {
					return nil, err
				}
			}
			run, err := p.culvert("Jdbc { "+p.server.Options("origin")+", table_path = orders }", "table = orders, "+options)
			if err != nil {
				return nil, err
			}
			return run()
		})
	}
	const dropData = "data_save_mode = DROP_DATA"
	results, err := p.interleave(databaseRounds,
		contender{"plain load", copyAfter("", "")},
		contender{"DROP_DATA", copyAfter("", dropData)},
		contender{"RECREATE_SCHEMA", copyAfter("", "schema_save_mode = RECREATE_SCHEMA")},
		// A table with extended statistics is one of those that cannot be exchanged.
		contender{"rewritten", copyAfter("CREATE STATISTICS paired ON city, qty FROM orders", dropData)})
	if err != nil {
		return err
	}
	for _, refresh := range results[1:] {
		p.compare(wallSeconds, refresh, results[0], atMost(1.5))
	}
	return nil
}
