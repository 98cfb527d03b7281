#!/bin/sh
# A stand-in for a launcher and its agent, which sends no RDMA traffic: agent.sh FOLDER HOST.
# A host is a word and a number. The word says how it behaves, and the number gives its address.
folder=$1 host=$2
number=${host##*[a-z]}
address=198.18.$((number / 256)).$((number % 256))
kernel=6.12 mode=kernel last_words=null resent=0

say() { printf 'rdmalat-agent/2 %s\n' "$1"; }

# Reads on without answering, until the controller hangs up.
hang() {
	: >"$folder/$host.hangs"
	while read -r _; do :; done
}

fail() { say '{"measured":{"Err":{"stage":"handshake","errno":"ETIMEDOUT","msg":"no answer"}}}'; }
# take MEDIAN [TAIL LATE]
take() { say "{\"measured\":{\"Ok\":{\"p50_us\":$1,\"p99_us\":${2:-$1},\"round_trips\":300,\"late\":${3:-0}}}}"; }

# A peer is known only by its address: old hosts are numbered from 9984, slow ones from 9728,
# hung ones from 9472, jerky ones from 9216 and lossy ones from 8960.
measure() {
	case $host:$1 in
	old*:* | *:*198.18.39.* | *:*198.18.37.*) fail ;;
	slow*:* | *:*198.18.38.*) take 40 ;;
	lossy*:* | *:*198.18.35.*) take 1.5 1.5 3 ;;
	jerky*:* | *:*198.18.36.*) take 1.5 50000 15 ;;
	*) take 1.5 ;;
	esac
}

echo "$$" >"$folder/$host.pid"
case $host in
down*) echo "connect to host $host: No route to host" >&2 && exit 255 ;;
mute*) exec sleep 600 ;;
newer*) echo 'rdmalat-agent/3 {}' ;;
garbled*) say '{"hello":' ;;
endless*) head -c 3000000 /dev/zero && hang ;;
old*) kernel='6.1 <b>\u001b[2J' ;;
lossy*) resent=3 ;;
jerky* | spared*) kernel=6.6 ;;
user*) mode=user ;;
messy*) last_words='"ib_rdma_lat is still loaded"' ;;
esac

printf 'Welcome to %s' "$host"
say "{\"hello\":{\"setting\":{\"kernel\":\"$kernel\"},\"ports\":[{\"device\":\"mock0\",\"number\":1,\"active\":true,\"software\":false,\"addresses\":[\"$address/16\"],\"setting\":{}}]}}"
rounds=0
while read -r _ request; do
	case $request in
	'{"serve"'*) say "{\"serving\":{\"mode\":\"$mode\",\"module_error\":null}}" ;;
	'{"measure"'*)
		rounds=$((rounds + 1))
		case $host:$rounds in
		hung*:1 | stuck*:2) hang ;;
		dying*) exit 1 ;;
		*) say '"working"' && measure "$request" ;;
		esac
		;;
	'{"diagnose"'*) say '{"diagnosed":{"failed_rung":"small","summary":"Datagrams pass, connected traffic does not","likely_causes":["a filter"],"interrupted":false,"rungs":[]}}' ;;
	*) if [ "${host%%[0-9]*}" = hung ]; then hang; else say "{\"counted\":{\"resent\":$resent,\"duplicates\":0}}"; fi ;;
	esac
done
: >"$folder/$host.clean"
say "{\"bye\":$last_words}"
