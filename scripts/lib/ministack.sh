# shellcheck shell=bash
# A stand-in for AWS on loopback. Source it after tools.sh.

# start_ministack [ADDRESS PORT]
# Starts ministack, points every AWS tool at it with dummy credentials, and stops it on exit.
start_ministack() {
  python_tools ministack
  local address=${1:-127.0.0.1} port
  port=${2:-$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')}
  scratch=$(mktemp -d)
  unset "${!AWS_@}"
  export AWS_ENDPOINT_URL=http://$address:$port AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 \
    AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_EC2_METADATA_DISABLED=true \
    AWS_CONFIG_FILE=$scratch/none AWS_SHARED_CREDENTIALS_FILE=$scratch/none \
    DO_NOT_TRACK=1 SAM_CLI_TELEMETRY=0 __SAM_CLI_APP_DIR=$scratch
  # Only a recent time, with a fraction, keeps SAM from looking for its own updates.
  echo "{\"telemetryEnabled\": false, \"lastVersionCheck\": $(date +%s).0}" >"$scratch/metadata.json"

  # In a process group of its own, so that the functions that it starts end with it.
  set -m
  (cd "$scratch" && TMPDIR=$scratch BIND_HOST=$address MINISTACK_HOST=$address GATEWAY_PORT=$port \
    DOCKER_HOST=unix://$scratch/none.sock IOT_MTLS_ENABLED=0 SFTP_ENABLED=0 exec ministack) </dev/null >"$scratch/ministack.log" 2>&1 &
  ministack_pid=$!
  set +m
  trap 'kill -KILL -- "-$ministack_pid" 2>/dev/null; wait "$ministack_pid" 2>/dev/null || true; rm -rf "$scratch"' EXIT

  curl --silent --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused --output /dev/null \
    "$AWS_ENDPOINT_URL/_ministack/health" || { cat "$scratch/ministack.log" >&2; return 1; }
}

has_container_engine() {
  { [ -n "${DOCKER_HOST:-}" ] || [ -S /var/run/docker.sock ]; } && docker info >/dev/null 2>&1
}

# This machine's, as Lambda names it.
architecture() {
  uname -m | sed s/aarch64/arm64/
}
