#!/bin/sh
# Installs PostgreSQL, MariaDB and SQLite's client from Debian, and MySQL and a newer PostgreSQL from conda-forge.
# The checks start servers of their own, so the system's may stay stopped.
. "$(dirname "$0")/lib/common.sh"

from_debian postgresql mariadb-server sqlite3

# Root's servers run as nobody, who cannot enter root's home.
[ "$(id -u)" -ne 0 ] || cache=/var/cache/culvert
into mysql from_conda_forge mysql-server=8.4 mysql-client=8.4
into postgres18 from_conda_forge postgresql=18
