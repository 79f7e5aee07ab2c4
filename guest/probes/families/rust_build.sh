#!/bin/sh
# rust_build.sh ROOT OUTPUT: compiles rust.rs into the folder OUTPUT, with the rustc, crates, linker
# and C library that are in ROOT. Cargo and GCC would run the host's, so this does their part.
set -e
root=$1 output=$2
libraries=$root/usr/lib/x86_64-linux-gnu
gcc=$root/usr/lib/gcc/x86_64-linux-gnu/12
ln -sfr "$libraries/ld-linux-x86-64.so.2" "$root/usr/lib64/"

export root libraries gcc
cat >ld <<'END'
#!/bin/sh
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
  "$root/usr/bin/x86_64-linux-gnu-ld" --sysroot="$root" -L"$libraries" -L"$gcc" \
  --dynamic-linker=/lib64/ld-linux-x86-64.so.2 "$libraries/Scrt1.o" "$libraries/crti.o" \
  "$gcc/crtbeginS.o" "$@" "$gcc/crtendS.o" "$libraries/crtn.o"
END
chmod +x ld

compile() {
  "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$root/usr/bin/rustc" \
    --sysroot "$root/usr" -O -L . "$@"
}

# crate NAME EDITION "FEATURE..." "DEPENDENCY..." [OPTION...]
crate() {
  name=$1 edition=$2 features=$3 dependencies=$4
  shift 4
  for feature in $features; do set -- "$@" --cfg "feature=\"$feature\""; done
  for dependency in $dependencies; do set -- "$@" --extern "$dependency=lib$dependency.rlib"; done
  compile --crate-type rlib --crate-name "$(echo "$name" | tr - _)" --edition "$edition" \
    --cap-lints allow "$@" "$root/usr/share/cargo/registry/$name"-[0-9]*/src/lib.rs
}

crate cfg-if 2018 "" ""
crate libc 2015 "" "" --cfg libc_priv_mod_use --cfg libc_union --cfg libc_const_size_of \
  --cfg libc_align --cfg libc_core_cvoid --cfg libc_packedN
crate getrandom 2018 std "cfg_if libc"
crate rand_core 2018 "std alloc getrandom" getrandom
crate ppv-lite86 2018 "std simd" ""
crate rand_chacha 2018 std "ppv_lite86 rand_core"
crate rand 2018 "std std_rng alloc getrandom libc rand_chacha" "libc rand_chacha rand_core"
compile --edition 2021 --extern rand=librand.rlib -C strip=symbols -C linker=./ld \
  -C linker-flavor=ld -o "$output/probe-rust" rust.rs
