#!/usr/bin/env bash
# Usage: run.sh [REQUEST]
source "$(dirname "$0")/../host.sh"

start_host planner flights hotels currency guide
send_message "${*:-Plan a trip to Lisbon for 3 nights, with prices in USD}"
