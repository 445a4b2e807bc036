#!/bin/sh
# Joins objects into the one that the static library holds: seal_object.sh OUTPUT OBJECT...
#
# An application may define any name that the library does, to no effect. Private names become
# local. So do public ones, which is what the library's own calls bind to, and each of those gets a
# weak alias for the application to call.
set -eu
output=$1
shift
link="${CC:-cc} -r -nostdlib"
$link "$@" -o "$output"
[ "$(uname)" != Darwin ] || exit 0 # its linker has made the private names local, and has no more

objcopy=$(${CC:-cc} -print-prog-name=objcopy)
nm=$(${CC:-cc} -print-prog-name=nm)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

$objcopy --localize-hidden "$output"
$nm --extern-only --defined-only "$output" | awk '$2 == "T" {print $3}' > "$work/public"
sed 's/.*/& &.own/' "$work/public" > "$work/renames"
sed 's/.*/& = &.own;/' "$work/public" > "$work/aliases.ld"
$objcopy --redefine-syms="$work/renames" "$output" "$work/renamed.o"
$link "$work/renamed.o" "$work/aliases.ld" -o "$output"
$objcopy --wildcard --localize-symbol='*.own' --weaken-symbols="$work/public" "$output"
