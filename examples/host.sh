# shellcheck shell=bash
# What the examples' run.sh scripts share. WARREN names a binary to use, and says that the plugins are already built.
set -euo pipefail

example_directory=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$example_directory/../.." && pwd)
plugins=$root/target/plugins
warren=${WARREN:-$root/target/release/warren}
export WARREN_CACHE=${WARREN_CACHE:-$root/target/example-cache}

temporary_directory=$(mktemp -d)
host_pid=
trap '[[ -z $host_pid ]] || { kill "$host_pid" 2>/dev/null && wait "$host_pid"; }; rm -rf "$temporary_directory"' EXIT

# The served directory.
agents=$temporary_directory/agents
mkdir "$agents"
[[ ! -f $example_directory/warren.toml ]] || cp "$example_directory/warren.toml" "$agents/"

build_example() { [[ -n ${WARREN:-} ]] || make -C "$root" "example-$(basename "$example_directory")" EXAMPLE_PROFILE=release >&2; }

# Builds these plugins and serves them at $url. With SERVE=ADDRESS the host stays up there instead of returning.
start_host() {
  build_example
  for plugin; do cp "$plugins/$plugin.wasm" "$agents/"; done
  if [[ -n ${SERVE:-} ]]; then
    "$warren" serve "$agents" --listen "$SERVE" &
    host_pid=$!
    wait "$host_pid"
    exit
  fi
  mkfifo "$temporary_directory/started"
  "$warren" serve "$agents" --listen 127.0.0.1:0 >"$temporary_directory/started" 2>"$temporary_directory/log" &
  host_pid=$!
  read -r _ _ url <"$temporary_directory/started" || { cat "$temporary_directory/log" >&2; exit 1; }
}

send_message() { "$warren" send "$url" "$@"; }
