#!/usr/bin/env bash
# Usage: run.sh [TRACE_ID]
source "$(dirname "$0")/../host.sh"

start_host incidents
metadata="{\"trace_id\": \"${1:-4bf92f3577b34da6}\"}"

echo "## The list"
send_message --skill list_incidents "What is open?"
printf '\n## One diagnosis, with A2UI\n'
send_message --skill diagnose_incident --metadata "$metadata" --extension https://a2ui.org/a2a-extension/a2ui/v0.8 "Why?"
