#!/bin/sh
# Checks a `make install` under the prefix $1: the library exports what its headers declare and
# nothing else, the headers compile as C++, and the example builds against them alone.
set -eu
prefix=$1 include=$1/include/sequenceprocessing

nm -D --defined-only "$prefix/lib/libsequenceprocessing.so" | awk '{print $3}' | LC_ALL=C sort | diff tests/public_c.txt -

{
    echo '#include <sequenceprocessing.h>'
    sed 's/.*/auto use_& = \&&;/' tests/public_c.txt
    echo 'int main() { return get_num_threads() < 1; }'
} > "$prefix/use.cpp"
${CXX:-c++} -Wall -Wextra -Werror -I"$include" "$prefix/use.cpp" -L"$prefix/lib" -lsequenceprocessing -o "$prefix/use"
${CC:-cc} -I"$include" examples/own_function.c -L"$prefix/lib" -lsequenceprocessing -lm -o "$prefix/example"

export LD_LIBRARY_PATH="$prefix/lib"
"$prefix/use"
test "$("$prefix/example")" = 'y = 8, dy/dw = (3, 6)'
echo "the installed library exports only its public API, and serves C and C++"
