"""Whether a statement that raised had changed anything by then."""

import ast
import linecache

import pytest

from goalplan_magics.analysis.failures import changed_before_raising, halt_of

DATABASES = """\
import sqlite3, duckdb, pandas as pd
con, duck = sqlite3.connect(":memory:"), duckdb.connect()
for each in (con, duck):
    each.execute("CREATE TABLE t (a INTEGER PRIMARY KEY)")
cur, typo, df = con.cursor(), "SELEC * FROM t", pd.DataFrame({"a": [1]})
def query(sql):
    text = sql.strip()
    return pd.read_sql(text, con)
def load(sql):
    con.execute("INSERT INTO t VALUES (1)")
    con.execute(sql)
"""


def run(source, namespace, name):
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), namespace)


@pytest.mark.parametrize(
    ("statement", "changed"),
    [
        ("con.execute('SELEC * FROM t')", False),
        ("rows = cur.execute(typo).fetchall()", False),
        ("con.cursor().execute(f'SELECT nope FROM {df.columns[0]}')", False),
        ("con.execute('INSERT INTO nope VALUES (?)', ('a;b',))", False),
        ("con.execute('INSERT INTO t VALUES (1), (1)')", False),
        ("con.execute('SELECT a FROM t').fetchall()[3]", False),
        ("con.executemany('INSRT INTO t VALUES (?)', [(1,), (2,)])", False),
        ("con.executescript('INSRT INTO t VALUES (1); DELETE FROM t')", False),
        ("found = pd.read_sql(typo, con)", False),
        ("found = query(typo)", False),
        ("duck.sql('SELECT nope FROM t').df()", False),
        ("duckdb.sql(typo)", False),
        ("con.executemany('INSERT INTO t VALUES (?)', [(1,), (1,)])", True),
        ("con.executemany('INSERT INTO t VALUES (?)', [(1,), (2, 3)])", True),
        ("con.execute('INSERT OR FAIL INTO t VALUES (1), (1)')", True),
        ("con.executescript('CREATE TABLE u (a); SELEC 1')", True),
        ("con.execute('INSERT INTO t VALUES (1)').execute(typo)", True),
        ("con.execute('INSERT INTO t VALUES (1)').nope", True),
        ("[con.execute('INSERT INTO t VALUES (1)') for _ in 'ab']", True),
        ("duck.execute('INSERT INTO t VALUES (1); SELECT nope')", True),
        ("df.rename(columns={'a': 'b'}).to_sql('t', con, if_exists='append')", True),
        ("load(typo)", True),
    ],
)
def test_sql_that_failed_changed_something_only_if_some_of_it_ran(statement, changed):
    namespace = {"__name__": "__main__"}
    run(DATABASES, namespace, "<databases>")
    with pytest.raises(Exception, match=r".") as raised:
        run(statement, namespace, "<statement>")
    halt = halt_of(raised.value, namespace)
    assert changed_before_raising(ast.parse(statement).body[0], halt, namespace) is changed
    namespace["con"].close()
    namespace["duck"].close()
