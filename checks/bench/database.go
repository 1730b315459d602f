package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/culvert/culvert/checks/internal/databases"
	"github.com/culvert/culvert/checks/internal/orders"
)

const (
	databaseRounds = 7
	plainOrders    = "id bigint, ts timestamp, name text, city text, " +
		"amount numeric(12, 2), qty int, flag boolean, note text"
	keyedOrders  = plainOrders + ", PRIMARY KEY (id)"
	digestOf     = "SELECT count(*) || ' rows, hashing to ' || coalesce(sum(hash_record(o)), 0) FROM "
	ordersDigest = digestOf + "orders o"
)

func init() {
	register("database-load", `2,000,000 orders from CSV to PostgreSQL, against one psql \copy and against two`,
		withPostgres(plainOrders, benchLoad))
	register("database-load-keyed", "the same into a table with a primary key", withPostgres(keyedOrders, benchLoad))
	register("database-copy", "2,000,000 orders from PostgreSQL to PostgreSQL, against a binary COPY pipe",
		withPostgres(plainOrders, benchCopy))
	register("database-copy-keyed", "the same between tables with a primary key", withPostgres(keyedOrders, benchCopy))
}

// postgresBench has a server with the databases "origin" and "copy".
type postgresBench struct {
	*bench
	server       *databases.Server
	origin, copy *sql.DB
	program      string
	// columns declares each table.
	columns string
	// digest is what fillOrigin found for ordersDigest.
	digest string
}

func withPostgres(columns string, work func(*postgresBench) error) func(*bench) error {
	return func(b *bench) (err error) {
		p := &postgresBench{bench: b, columns: "(" + columns + ")"}
		if p.program, err = b.build("runtime/cmd/culvert"); err != nil {
			return err
		}
		if p.server, err = databases.StartPostgres(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.server.Stop()) }()
		if p.origin, err = p.server.Create("origin"); err != nil {
			return err
		}
		defer p.origin.Close()
		if p.copy, err = p.server.Create("copy"); err != nil {
			return err
		}
		defer p.copy.Close()
		return work(p)
	}
}

func (p *postgresBench) culvert(source, sinkOptions string) (func() (sample, error), error) {
	job := fmt.Sprintf("env { parallelism = 2, checkpoint.interval = 1000 }\nsource { %s }\n"+
		"sink { Jdbc { %s, generate_sink_sql = true, is_exactly_once = true, %s } }\n",
		source, p.server.Options("copy"), sinkOptions)
	return func() (sample, error) {
		return p.runJob(p.program, "job.conf")
	}, os.WriteFile(filepath.Join(p.dir, "job.conf"), []byte(job), 0o600)
}

// fillOrigin writes the orders as CSV and loads them into the origin.
func (p *postgresBench) fillOrigin() error {
	if err := orders.WriteCSV(filepath.Join(p.dir, "orders.csv"), orderRows); err != nil {
		return err
	}
	if _, err := p.origin.Exec("CREATE TABLE orders " + p.columns); err != nil {
		return err
	}
	if _, err := p.psqlLoad("origin"); err != nil {
		return err
	}
	if _, err := p.origin.Exec("VACUUM (FREEZE, ANALYZE) orders"); err != nil {
		return err
	}
	return p.origin.QueryRow(ordersDigest).Scan(&p.digest)
}

func (p *postgresBench) psqlLoad(database string) (sample, error) {
	cmd := p.server.Client(p.ctx, database, `\copy orders FROM 'orders.csv' (FORMAT csv, HEADER)`)
	cmd.Dir = p.dir
	return measure(cmd)
}

// halveOrders writes each half of the orders to a file of its own, without the header.
func (p *postgresBench) halveOrders() error {
	script := fmt.Sprintf("tail -n +2 orders.csv | split -l %d - half- && sync", orderRows/2)
	_, err := measure(p.command("sh", "-c", script))
	return err
}

func (p *postgresBench) psqlLoadHalves() (sample, error) {
	var sessions errgroup.Group
	start := time.Now()
	for _, half := range []string{"half-aa", "half-ab"} {
		cmd := p.server.Client(p.ctx, "copy", `\copy orders FROM '`+half+`' (FORMAT csv)`)
		cmd.Dir, cmd.Stderr = p.dir, os.Stderr
		sessions.Go(cmd.Run)
	}
	err := sessions.Wait()
	return sample{wallSeconds: time.Since(start).Seconds()}, err
}

func (p *postgresBench) copyPipe() (sample, error) { return p.pipeFrom("orders") }

// copyPipeHalves shows what two readers and two writers cost the server, whoever drives them.
func (p *postgresBench) copyPipeHalves() (sample, error) {
	var middle string
	if err := p.origin.QueryRow(`SELECT format('(%s,0)', relpages / 2) FROM pg_class WHERE relname = 'orders'`).
		Scan(&middle); err != nil {
		return nil, err
	}
	var pipes errgroup.Group
	start := time.Now()
	for _, side := range []string{"<", ">="} {
		pipes.Go(func() error {
			_, err := p.pipeFrom(fmt.Sprintf("(SELECT * FROM orders WHERE ctid %s '%s')", side, middle))
			return err
		})
	}
	err := pipes.Wait()
	return sample{wallSeconds: time.Since(start).Seconds()}, err
}

func (p *postgresBench) pipeFrom(rows string) (sample, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	from := p.server.Client(p.ctx, "origin", "COPY "+rows+" TO STDOUT (FORMAT binary)")
	to := p.server.Client(p.ctx, "copy", "COPY orders FROM STDIN (FORMAT binary)")
	from.Stdout, to.Stdin = write, read
	start := time.Now()
	if err := errors.Join(from.Start(), to.Start(), read.Close(), write.Close()); err != nil {
		return nil, err
	}
	err = errors.Join(from.Wait(), to.Wait())
	return sample{wallSeconds: time.Since(start).Seconds()}, err
}

// turn has work fill a new table, which must then equal the origin's.
func (p *postgresBench) turn(work func() (sample, error)) func() (sample, error) {
	return func() (sample, error) {
		// The server's checkpoint keeps the writes of one turn out of the next.
		if _, err := p.copy.Exec("CREATE TABLE orders " + p.columns + "; CHECKPOINT"); err != nil {
			return nil, err
		}
		s, err := work()
		if err != nil {
			return nil, err
		}
		var got string
		if err := p.copy.QueryRow(ordersDigest).Scan(&got); err != nil || got != p.digest {
			return nil, errors.Join(fmt.Errorf("the table has %s, and should have %s", got, p.digest), err)
		}
		_, err = p.copy.Exec("DROP TABLE orders")
		return s, err
	}
}

// rival is a peer at filling the table, with the speed that Culvert should have beside it.
type rival struct {
	name  string
	fill  func() (sample, error)
	speed target
}

// race times Culvert and its rivals at filling a new table with the origin's orders.
func (p *postgresBench) race(source string, rivals ...rival) error {
	culvert, err := p.culvert(source, "table = orders")
	if err != nil {
		return err
	}
	contenders := []contender{{"Culvert", p.turn(culvert)}}
	for _, r := range rivals {
		contenders = append(contenders, contender{r.name, p.turn(r.fill)})
	}
	results, err := p.interleave(databaseRounds, contenders...)
	if err != nil {
		return err
	}
	ours := results[0]
	for i, theirs := range results[1:] {
		p.compare(wallSeconds, ours, theirs, target{})
		p.ratio("rows a second", ours.name, orderRows/ours.median(wallSeconds),
			theirs.name, orderRows/theirs.median(wallSeconds), rivals[i].speed)
	}
	p.comparePeak(ours, 150)
	return nil
}

func (p *postgresBench) comparePeak(ours series, limitMiB float64) {
	p.ratio(string(peakMiB), ours.name, quantile(ours.values(peakMiB), 1), "limit", limitMiB, atMost(1))
}

func benchLoad(p *postgresBench) error {
	if err := p.fillOrigin(); err != nil {
		return err
	}
	if err := p.halveOrders(); err != nil {
		return err
	}
	source := "LocalFile { path = orders.csv, file_format_type = csv, csv_use_header_line = true, " +
		orders.Schema + " }"
	return p.race(source,
		rival{`psql \copy`, func() (sample, error) { return p.psqlLoad("copy") }, atLeast(1.2)},
		rival{`2 psql \copy`, p.psqlLoadHalves, atLeast(0.95)})
}

func benchCopy(p *postgresBench) error {
	if err := p.fillOrigin(); err != nil {
		return err
	}
	return p.race("Jdbc { "+p.server.Options("origin")+", table_path = orders }",
		rival{"COPY pipe", p.copyPipe, atLeast(1)}, rival{"2 COPY pipes", p.copyPipeHalves, target{}})
}
