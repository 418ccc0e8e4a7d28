# Built only on request, by ./run.
add_library(bench_ours MODULE ours.c)
target_link_libraries(bench_ours PRIVATE lb25519_static)
add_library(bench_tools MODULE timer.c system_peers.c)
target_link_libraries(bench_tools PRIVATE crypto sodium)
