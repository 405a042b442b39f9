#!/bin/sh
# Answers one request, as in: sh app.sh GET /version
set -eu

respond() {
	printf 'Status: %s\nContent-Type: application/json\n\n%s\n' "$1" "$2"
}

case "$1 $2" in
"GET /version") respond 200 '{"version":"1.4.0"}' ;;
*) respond 404 '{"error":"not found"}' ;;
esac
