#!/bin/sh
status=0

expect() {
	if sh app.sh "$1" "$2" | grep -qF "$3"; then
		echo "ok    $1 $2"
	else
		echo "FAIL  $1 $2 does not answer $3"
		status=1
	fi
}

expect GET /version '"version"'
expect GET /missing 'Status: 404'

for path in $(sed -n 's/^"GET \([^"]*\)").*/\1/p' app.sh); do
	if grep -qF "\`GET $path\`" README.md; then
		echo "ok    GET $path is documented"
	else
		echo "FAIL  GET $path is missing from README.md"
		status=1
	fi
done
exit $status
