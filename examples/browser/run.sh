#!/usr/bin/env bash
# Usage: [MODEL_URL=…] [MODEL=…] [MODEL_KEY=…] run.sh PAGE_URL
source "$(dirname "$0")/../host.sh"

[[ $# == 1 || -n ${SERVE:-} ]] || { echo "Usage: $0 PAGE_URL" >&2; exit 2; }
command -v chromium >/dev/null || { echo "This example needs chromium on the PATH." >&2; exit 1; }

ln -s "$example_directory/browser-server" "$agents/"
cat >>"$agents/warren.toml" <<TOML

[models.default]
url = '${MODEL_URL:-http://127.0.0.1:11434/v1}'
model = '${MODEL:-llama3.2}'
${MODEL_KEY:+key.env = 'MODEL_KEY'}
TOML

start_host assistant
send_message "What are the top five headlines at $1 ?"
