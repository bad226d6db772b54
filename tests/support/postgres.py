"""A real PostgreSQL: a server that the tests start, and an image for service containers."""

import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.images import base_image, engine
from tests.support.needs import need

IMAGE = "crewgate-test-postgres:debian"
PASSWORD = "the-servers-own-password"

_INSTALL = """
mkdir /etc/postgresql-common
echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf
apt-get update -qq
apt-get install -qq --no-install-recommends -o Dpkg::Options::=--force-confold postgresql
rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
"""


@dataclass(frozen=True)
class Server:
    port: int

    def url(self, user="tester"):
        """`tester` may make databases and roles, as on a hosted server. `guest` may not."""
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def execute(self, statement, user="postgres"):
        with psycopg.connect(self.url(user), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return [row[0] for row in cursor] if cursor.description else None

    @property
    def leftovers(self):
        return self.execute(
            "SELECT datname FROM pg_database WHERE datname LIKE 'crewgate%' "
            "UNION ALL SELECT rolname FROM pg_roles WHERE rolname LIKE 'crewgate%' ORDER BY 1"
        )


@contextlib.contextmanager
def serve_postgres():
    debians = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join([*debians, os.environ["PATH"]]))
    need(pg_ctl, "PostgreSQL's server is not installed")
    user = "nobody" if os.getuid() == 0 else None  # It refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = Server(free.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder:

        def control(*arguments):
            command = [pg_ctl, "--silent", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, env={"LANG": "C.UTF-8"}, check=True)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        control("init", "-o", "-U postgres --pwfile=password -A scram-sha-256 --no-sync")
        control("start", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {server.port} -k ''")
        try:
            server.execute(f"CREATE USER tester CREATEDB CREATEROLE PASSWORD '{PASSWORD}'")
            server.execute(f"CREATE USER guest PASSWORD '{PASSWORD}'")
            yield server
        finally:
            control("stop", "-m", "immediate")


def postgres_image():
    """Debian's packages on the tests' base image. It is made once, and kept."""
    base = base_image()
    with Path(tempfile.gettempdir(), f"crewgate-test-pg-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not engine().images.list(IMAGE):
            builder = engine().containers.run(
                base,
                ["sh", "-ec", _INSTALL],
                environment={"DEBIAN_FRONTEND": "noninteractive"},
                network_mode="host",
                detach=True,
            )
            try:
                assert builder.wait()["StatusCode"] == 0, builder.logs().decode()
                builder.commit(*IMAGE.split(":"))
            finally:
                builder.remove(force=True)
    return IMAGE
