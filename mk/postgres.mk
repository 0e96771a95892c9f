# The tests start their own PostgreSQL, 14 or later. They look for its programs on the path and where Debian keeps them.
# They also start PgBouncer, and make certificates with `openssl`.

.PHONY: postgres-tools
tools: postgres-tools
postgres-tools:
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || $(call apt-install,postgresql)
	@command -v pgbouncer >/dev/null || test -x /usr/sbin/pgbouncer || $(call apt-install,pgbouncer)
	@command -v openssl >/dev/null || $(call apt-install,openssl)
