"""A real PostgreSQL on a free loopback port. `python tasks.py slow` installs one if none is."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from support.programs import ROOT, free_port

USER, PASSWORD = "analyst", "tulip-Harbour-71"


@dataclass(frozen=True)
class Database:
    port: int
    name: str

    def url(self, driver=""):
        """For psycopg and psycopg2, or with one of their names for SQLAlchemy."""
        scheme = f"postgresql+{driver}" if driver else "postgresql"
        return f"{scheme}://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{self.name}"

    def run(self, sql):
        """Run and commit statements on a connection of their own, and return any rows."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None


def _programs():
    places = [ROOT / ".venv-postgres" / "bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    found = shutil.which("initdb", path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))
    if not found:
        install = "micromamba create -p ./.venv-postgres -c conda-forge postgresql"
        pytest.fail(f"PostgreSQL is missing. Install it with:\n{install}", pytrace=False)
    return Path(found).resolve().parent


@contextmanager
def postgres_server():
    """Yield its first database. `USER` is a superuser, so that only our own guards stop a write."""
    programs, port = _programs(), free_port()
    owner = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are closed to other users

        def run(name, *arguments):
            command = [programs / name, "-D", "data", *arguments]
            done = subprocess.run(command, cwd=folder, user=owner, capture_output=True, text=True)
            assert not done.returncode, done.stdout + done.stderr

        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, owner)
            shutil.chown(Path(folder, "password"), owner)
        login = ("-U", USER, "--pwfile=password", "--auth=scram-sha-256")
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=UTC"
        run("pg_ctl", "-o", options, "-l", "log", "start")
        try:
            yield Database(port, "postgres")
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
