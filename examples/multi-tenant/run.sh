#!/usr/bin/env bash
# Starts a host with three tenants, shows what each caller can and cannot do, and stops it again.
source "$(dirname "$0")/../host.sh"

unset WARREN_KEY WARREN_TOKEN WARREN_TENANT SERVE

build_example
generate_key() { "$warren" key | grep '^warren_'; }
ALICE_KEY=$(generate_key) BOB_KEY=$(generate_key) GINA_KEY=$(generate_key) ACME_DEPLOY_KEY=$(generate_key)
export ALICE_KEY BOB_KEY GINA_KEY ACME_DEPLOY_KEY

start_host echo
export WARREN_URL=$url WARREN_DATA=$agents

print_step() { printf '\n# %s\n' "$1"; }
expect_failure() { if "$@" 2>&1; then echo "Expected this command to fail: $1" >&2; exit 1; fi; }
send_as() { WARREN_KEY=$1 "$warren" send "$url/tenants/$2" "${@:3}"; }

print_step "Acme uploads a plugin with its deploy key"
WARREN_TOKEN=$ACME_DEPLOY_KEY "$warren" deploy "$plugins/reverse.wasm" --name helper

print_step "That key reaches no other tenant"
WARREN_TOKEN=$ACME_DEPLOY_KEY expect_failure "$warren" deploy "$plugins/reverse.wasm" --tenant globex

print_step "Alice calls the agent"
send_as "$ALICE_KEY" acme "stressed"

print_step "Bob lacks the skill's scope, and Gina's key is for another tenant"
expect_failure send_as "$BOB_KEY" acme "stressed"
expect_failure send_as "$GINA_KEY" acme "stressed"

print_step "To Bob, Alice's task does not exist"
task=$("$warren" tasks --caller alice | awk 'NR == 2 { print $1 }')
expect_failure send_as "$BOB_KEY" acme "mine now" --task "$task"

print_step "Globex uses up its three requests an hour, which holds up nobody else"
for word in one two three; do send_as "$GINA_KEY" globex "$word"; done
expect_failure send_as "$GINA_KEY" globex "four"
"$warren" send "$url/tenants/demo" "anyone may call the public tenant"

print_step "Acme ships the wrong plugin, and rolls back"
WARREN_TOKEN=$ACME_DEPLOY_KEY "$warren" deploy "$plugins/echo.wasm" --name helper
WARREN_TOKEN=$ACME_DEPLOY_KEY "$warren" rollback helper
send_as "$ALICE_KEY" acme "drawer"

print_step "The operator sees it all"
"$warren" agents
echo
"$warren" tasks
