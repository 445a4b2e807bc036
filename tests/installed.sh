#!/bin/sh
# Checks a `make install` under the prefix $1, using nothing of the source tree but its examples and samples.
set -eu
prefix=$1
include=$prefix/include/sequenceprocessing
shared="-L$prefix/lib -lsequenceprocessing -lm"
static="$prefix/lib/libsequenceprocessing.a -lm -pthread"
export LD_LIBRARY_PATH="$prefix/lib"

names() {
    nm --defined-only "$@" | awk 'NF == 3 {print $3}' | LC_ALL=C sort
}

# Each library shows what the headers declare, and nothing else.
names --dynamic "$prefix/lib/libsequenceprocessing.so" | diff tests/public_c.txt -
names --extern-only "$prefix/lib/libsequenceprocessing.a" | diff tests/public_c.txt -
objdump -p "$prefix/lib/libsequenceprocessing.so" | grep -q 'SONAME *libsequenceprocessing\.so\.1$'

# Every include path that was ever released compiles alone.
while read -r header; do
    printf '#include <%s>\nint unused;\n' "$header" |
        ${CC:-cc} -std=c11 -Wall -Wextra -Werror -I"$include" -fsyntax-only -x c -
done < tests/public_headers.txt

# Every function can be reached from C++.
{
    echo '#include <sequenceprocessing.h>'
    sed 's/.*/auto use_& = \&&;/' tests/public_c.txt
    echo 'int main() { return get_num_threads() < 1; }'
} > "$prefix/use.cpp"
${CXX:-c++} -Wall -Wextra -Werror -I"$include" "$prefix/use.cpp" $shared -o "$prefix/use"
"$prefix/use"

for library in "$shared" "$static"; do
    ${CC:-cc} -I"$include" examples/own_function.c $library -o "$prefix/example"
    test "$("$prefix/example")" = 'y = 8, dy/dw = (3, 6)'
    ${CC:-cc} -std=c11 -Wall -Wextra -Werror -I"$include" examples/run_saved.c $library -o "$prefix/run_saved"
    "$prefix/run_saved" tests/fixtures/programs/tagger.safetensors ids=5,6,7 lengths=2,1 |
        awk '{printf "%.3f ", $1} {cells += NF} END {print cells}' | grep -qx '0.483 0.443 0.576 9'
    "$prefix/run_saved" --precision=int8 tests/fixtures/programs/decoder.safetensors x=1x8:1,2,3,4,5,6,7,8 >/dev/null
    "$prefix/run_saved" tests/fixtures/programs/tagger.safetensors ids=5 2>&1 | grep -q "input 'lengths' is missing"
    ${CC:-cc} -I"$include" tests/namesakes/*.c $library -o "$prefix/namesakes"
    "$prefix/namesakes"
done
echo "the installed libraries show only their public API, keep to their own functions, and serve C and C++"
