#!/usr/bin/env bash
# Links an executable of pleat_dispatch. CMake runs it as: link.sh <target> <the usual command that links>...
#
# A linker keeps one copy of each inline function, so in a plain link the AVX-512 copy of std::vector's code could serve
# all. Here the objects and static libraries for each instruction set are first linked into one object, a variant, whose
# symbols then get the set as a suffix: main becomes main.avx2. So no variant can reach the code of another.
set -euo pipefail
export LC_ALL=C
target=$1
shift

fail() {
  echo "pleat_dispatch($target): $*" >&2
  exit 1
}

# The variants take the objects and the static libraries. The rest of the command stays, and links the variants.
objects=() archives=() twins=() shared_libraries=() command=()
for word; do
  case $word in
    -flto*) fail "link-time optimisation ($word) is not supported." ;;
    *--no-whole-archive | *--pop-state) archives+=(--no-whole-archive) command+=("$word") ;;
    *--whole-archive) archives+=(--whole-archive) command+=("$word") ;;
    -*) command+=("$word") ;;
    */dispatch/choose.cpp.o) work=${word%/*} variants_at=${#command[@]} command+=("$word") ;;
    *.o) objects+=("$word") ;;
    *.a) archives+=("$word") ;;
    *.a*.avx2 | *.a*.avx512) twins+=("$word") ;;
    *.so | *.so.*) shared_libraries+=("$word") command+=("$word") ;;
    *) command+=("$word") ;;
  esac
done

# Prints the files of a set's variant. An object or a library that has no twin is in every variant.
inputs_for() {
  local object archive twin
  for object in "${objects[@]}"; do
    case $object in
      *CMakeFiles/"$target".dir/*) [[ $1 == sse2 ]] || continue ;;
      *CMakeFiles/"$target".avx2.dir/*) [[ $1 == avx2 ]] || continue ;;
      *CMakeFiles/"$target".avx512.dir/*) [[ $1 == avx512 ]] || continue ;;
    esac
    echo "$object"
  done
  for archive in "${archives[@]}"; do
    for twin in "${twins[@]}"; do
      [[ ${twin##*/} != "${archive##*/}"*."$1" ]] || archive=$twin
    done
    echo "$archive"
  done
}

# symbols <pattern of nm's types> <nm's arguments>...
symbols() {
  nm --portability "${@:2}" | awk -v types="^$1\$" '$2 ~ types { print $1 }' | sort -u
}

# What is in pleat::detail depends on the width of the vectors, so one variant must not hold it for two sets.
pleat_internals='5pleat.*6detail'
while read -r file; do
  if [[ $file != -* ]] && symbols . "$file" 2>/dev/null | grep "$pleat_internals" >/dev/null; then
    fail "$file uses pleat. Put that code in a static library, and call pleat_dispatch for it too."
  fi
done < <(comm -12 <(inputs_for sse2 | sort -u) <(inputs_for avx2 | sort -u))

for set in sse2 avx2 avx512; do
  mapfile -t inputs < <(inputs_for $set)
  ld.bfd --relocatable --force-group-allocation --script "${0%/*}/variant.ld" -o "$work/$set.o" \
    --start-group "${inputs[@]}" --end-group
done

# The C and C++ libraries would not find a renamed allocator, and would free its memory with their own.
if symbols '[TW]' "$work/sse2.o" | grep -xE 'malloc|_Znwm' >/dev/null; then
  fail "the program replaces malloc or operator new. Link the allocator as a shared library."
fi

# An inline variable that a shared library defines too must remain one variable, and so keeps its name. The variant for
# SSE2 is linked first, so that it gives the initial value, which may hold pointers to code.
for library in "${shared_libraries[@]}"; do
  symbols '[uV]' --dynamic "$library" 2>/dev/null || true  # Some, such as libm.so, are linker scripts.
done | sort -u | comm -12 - <(symbols '[uV]' "$work/sse2.o") | sed "/$pleat_internals/d" >"$work/shared"

for set in sse2 avx2 avx512; do
  symbols . --extern-only --defined-only "$work/$set.o" | comm -23 - "$work/shared" | sed "s/.*/& &.$set/" >"$work/names"
  objcopy --redefine-syms "$work/names" "$work/$set.o"
done

exec "${command[@]:0:variants_at}" "$work"/{sse2,avx2,avx512}.o "${command[@]:variants_at}" -Wl,--allow-multiple-definition
