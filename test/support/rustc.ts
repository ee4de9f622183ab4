/** How tests call rustc. Debian 12's is from before `std::hint::black_box` was stable. */
export const RUSTC = "RUSTC_BOOTSTRAP=1 rustc -A stable_features '-Zcrate-attr=feature(bench_black_box)'";
